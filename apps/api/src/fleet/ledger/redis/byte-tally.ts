import type { ByteBudget } from '../byte-budget';
import type { LedgerScripts } from './scripts';

/** The largest that a revision has room for. */
const NEVER_SECOND = 36 ** 7 - 1;

/**
 * The bytes that each policy has in Redis. Redis tells nobody when it expires a key, so bytes are
 * counted under the second by which they will be gone, in a hash that all replicas add to.
 */
export class ByteTally {
  /** By policy and second: what this replica has not yet added to the hash. */
  private unsent = new Map<string, Map<number, number>>();

  constructor(
    private readonly scripts: LedgerScripts,
    private readonly name: string,
    private readonly budget: ByteBudget,
  ) {}

  add(policy: string, goneBySecond: number, bytes: number): void {
    let seconds = this.unsent.get(policy);
    if (!seconds) this.unsent.set(policy, (seconds = new Map()));
    seconds.set(goneBySecond, (seconds.get(goneBySecond) ?? 0) + bytes);
    this.budget.add(policy, bytes);
  }

  /** If it fails, those bytes go uncounted until they expire, which is safer than counting them twice. */
  async share(): Promise<void> {
    const args = [...this.unsent].flatMap(([policy, seconds]) =>
      [...seconds].flatMap(([second, bytes]) => [`${second} ${policy}`, bytes]),
    );
    this.unsent = new Map();
    const sums = await this.scripts.ledgerTally(this.name, args);
    this.budget.clear();
    for (const [policy, bytes] of sums) this.budget.add(policy, Math.max(0, bytes));
    for (const [policy, seconds] of this.unsent) {
      for (const bytes of seconds.values()) this.budget.add(policy, bytes);
    }
  }
}

/** Rounds up by an eighth of the lifetime at most, so that a policy has few fields in the hash. */
export function goneBySecondOf(keepUntilUs: number, nowUs: number): number {
  const lifetimeSeconds = Math.min((keepUntilUs - nowUs) / 1e6, NEVER_SECOND);
  const step = 2 ** Math.max(0, Math.floor(Math.log2(lifetimeSeconds / 8)));
  return Math.min(Math.ceil(keepUntilUs / 1e6 / step) * step, NEVER_SECOND);
}
