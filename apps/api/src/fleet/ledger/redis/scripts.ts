import type { RedisClient } from '../../../platform';

/** A stored value is this many characters of revision, then a stamped entry as JSON. */
export const REVISION_LENGTH = 16;
/** A replica that froze must not write what it decided on so old a time. */
const MAX_AGE_US = 1e6;

const PRELUDE = `
local time = redis.call('TIME')
local now = time[1] * 1000000 + time[2]`;

const READ = `${PRELUDE}
return { now, redis.call('MGET', unpack(KEYS)) }`;

/**
 * ARGV[1] is the time on which the writes were decided. Then come, for each run of keys with the same
 * write: the revision that was read, a value ('' deletes), a lifetime ('' is for ever) and the length
 * of the run (1 if left out). A Cluster client sends a command again when its connection closes, so
 * a value that is there already counts as written.
 */
const SWAP = `${PRELUDE}
local isFresh = now - ARGV[1] <= ${MAX_AGE_US}
local refused = {}
local at, left, revision, value, lifetime, stored = 2, 0
for index, key in ipairs(KEYS) do
  if left == 0 then
    revision, value, lifetime, left = unpack(ARGV, at, at + 3)
    at = at + 4
  end
  left = (left or 1) - 1
  local isCreated = isFresh and revision == '' and value ~= '' and lifetime ~= ''
    and redis.call('SET', key, value, 'PX', lifetime, 'NX')
  if not isCreated then
    stored = stored or redis.call('MGET', unpack(KEYS))
    if not isFresh or string.sub(stored[index] or '', 1, ${REVISION_LENGTH}) ~= revision then
      if stored[index] ~= value then refused[#refused + 1] = index - 1 end
    elseif value == '' then redis.call('DEL', key)
    elseif lifetime == '' then redis.call('SET', key, value)
    else redis.call('SET', key, value, 'PX', lifetime) end
  end
end
return refused`;

/**
 * Adds to the counts in a hash whose fields are "<second> <policy>". Returns the sum of each policy,
 * having dropped the fields whose second has passed.
 */
const TALLY = `
local now = tonumber(redis.call('TIME')[1])
for at = 1, #ARGV, 2 do redis.call('HINCRBY', KEYS[1], ARGV[at], ARGV[at + 1]) end
local fields, sums, result = redis.call('HGETALL', KEYS[1]), {}, {}
for at = 1, #fields, 2 do
  local second, policy = string.match(fields[at], '(%d+) (.*)')
  if tonumber(second) <= now or fields[at + 1] == '0' then redis.call('HDEL', KEYS[1], fields[at])
  else sums[policy] = (sums[policy] or 0) + fields[at + 1] end
end
for policy, sum in pairs(sums) do result[#result + 1] = { policy, sum } end
return result`;

export type Argument = string | number;

export interface LedgerScripts {
  ledgerRead(keyCount: number, keys: string[]): Promise<[nowUs: number, values: (string | null)[]]>;
  /** Returns the positions of the keys that it did not write. */
  ledgerSwap(keyCount: number, keys: string[], args: Argument[]): Promise<number[]>;
  ledgerTally(key: string, args: Argument[]): Promise<[policy: string, bytes: number][]>;
}

export function defineScripts(client: RedisClient): LedgerScripts {
  client.defineCommand('ledgerRead', { lua: READ });
  client.defineCommand('ledgerSwap', { lua: SWAP });
  client.defineCommand('ledgerTally', { lua: TALLY, numberOfKeys: 1 });
  return client as unknown as LedgerScripts;
}
