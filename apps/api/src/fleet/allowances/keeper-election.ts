import { ALLOWANCE_LAPSE_US } from '@spillway/lease';
import type { SharedRedis } from '../../platform';

const LIFETIME_MS = 3000;
/** For drift between this clock and Redis's. */
const MARGIN_MS = 200;

/** The value is "settled", or the holder and the millisecond at which its claim ends. It never expires. */
const PRELUDE = `
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local value = redis.call('MGET', KEYS[1])[1]
local holder, ends = string.match(value or '', '(.*) (%d+)')`;

/**
 * A missing claim may be one that Redis has lost, so it counts as an unknown holder's. Only the replica
 * that found the ledger settled knows better, and another may get here before it.
 */
const CLAIM = `${PRELUDE}
local function give(to) redis.call('SET', KEYS[1], string.format('%s %d', to, now + ${LIFETIME_MS})) end
if ARGV[2] == 'true' and (not value or holder == 'unknown') then holder = nil
elseif not value then give('unknown') return 'taken' end
if holder and holder ~= ARGV[1] and tonumber(ends) > now then return 'taken' end
give(ARGV[1])
return holder == ARGV[1] and 'kept' or holder and 'lapsed' or 'settled'`;

const RELEASE = `${PRELUDE}
if holder == ARGV[1] then redis.call('SET', KEYS[1], ARGV[2]) end`;

/** `kept`: nobody else has had it since this replica did. `waitUs`: until a former keeper's rights have lapsed. */
export type ElectionResult = { kept: boolean; waitUs: number };

/** Picks the one replica that runs the keeper. It needs only Redis, as rates do. */
export class KeeperElection {
  private readonly name: string;
  private endsAtMs = -Infinity;

  constructor(
    private readonly redis: SharedRedis,
    private readonly replicaId: string,
  ) {
    this.name = `${redis.prefix}keeper`;
  }

  get isWon(): boolean {
    return performance.now() < this.endsAtMs;
  }

  /** Takes or renews the office. `isFirst`: if Redis knows of no keeper, that is because there was none. */
  async claim(isFirst: boolean): Promise<ElectionResult | undefined> {
    const startMs = performance.now();
    const found = await this.redis.client!.eval(CLAIM, 1, this.name, this.replicaId, `${isFirst}`);
    this.endsAtMs = found === 'taken' ? -Infinity : startMs + LIFETIME_MS - MARGIN_MS;
    if (found === 'taken') return undefined;
    return { kept: found === 'kept', waitUs: found === 'settled' ? 0 : ALLOWANCE_LAPSE_US };
  }

  /** If Redis is away, the claim runs out by itself. */
  async release(isSettled: boolean): Promise<void> {
    this.endsAtMs = -Infinity;
    const value = isSettled ? 'settled' : 'nobody 0';
    await this.redis.client!.eval(RELEASE, 1, this.name, this.replicaId, value).catch(() => {});
  }
}
