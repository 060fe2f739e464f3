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

const CLAIM = `${PRELUDE}
if holder and holder ~= ARGV[1] and tonumber(ends) > now then return 'taken' end
redis.call('SET', KEYS[1], string.format('%s %d', ARGV[1], now + ${LIFETIME_MS}))
return holder == ARGV[1] and 'kept' or holder and 'lapsed' or value or 'absent'`;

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
    const found = await this.redis.client!.eval(CLAIM, 1, this.name, this.replicaId);
    this.endsAtMs = found === 'taken' ? -Infinity : startMs + LIFETIME_MS - MARGIN_MS;
    if (found === 'taken') return undefined;
    if (found === 'settled' || (found === 'absent' && isFirst)) return { kept: false, waitUs: 0 };
    // Where Redis has lost the claim, its holder may not know that yet.
    const waitUs = ALLOWANCE_LAPSE_US + (found === 'lapsed' ? 0 : LIFETIME_MS * 1000);
    return { kept: found === 'kept', waitUs };
  }

  /** If Redis is away, the claim runs out by itself. */
  async release(isSettled: boolean): Promise<void> {
    this.endsAtMs = -Infinity;
    const value = isSettled ? 'settled' : 'nobody 0';
    await this.redis.client!.eval(RELEASE, 1, this.name, this.replicaId, value).catch(() => {});
  }
}
