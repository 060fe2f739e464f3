import { MAX_REPEATS, type OutageAdmissions } from '@spillway/contracts';
import type { SentLimits } from './keys';
import type { RemoteSettings } from './settings';

/** No quota of an hour or more resets within one of these, in any time zone. */
const PERIOD_MS = 15 * 60_000;

/** Calls on the same limits in one period. */
interface Tally extends SentLimits {
  readonly sinceMs: number;
  calls: number;
  readonly tokens: number[];
}

/** What can be done to a call that was admitted without the server. */
export interface OutageAdmission {
  settle(cost: number, policy: string | undefined): void;
  cancel(): void;
  /** Takes the call out of the log, if it is still there, since the server has charged it after all. */
  withdraw(): boolean;
}

/** What was admitted in an outage, kept until the server can charge it. */
export class OutageLog {
  private readonly tallies = new Map<string, Tally>();
  private saidFull = false;

  constructor(
    private readonly settings: RemoteSettings,
    private readonly onChange: () => void,
  ) {}

  get isEmpty(): boolean {
    return this.tallies.size === 0;
  }

  /** `costs` has the tokens of each limit. */
  admit({ limits: given, hashed }: SentLimits, costs: readonly number[]): OutageAdmission {
    const limits = given.map(({ cost, ...limit }) => limit);
    const sinceMs = this.settings.nowMs();
    const id = JSON.stringify([Math.floor(sinceMs / PERIOD_MS), limits, hashed]);
    let charged = costs.map(() => 0);
    let tally: Tally | undefined;
    let isOver = false;
    const isUnsent = (): boolean => tally !== undefined && this.tallies.get(id) === tally;
    const change = (calls: number, to: readonly number[]): void => {
      if (isOver) return;
      const open = this.tallyOf(id, { limits, hashed, sinceMs, calls: 0, tokens: to.map(() => 0) });
      if (!open) return;
      if (calls > 0) tally = open;
      open.calls += calls;
      to.forEach((tokens, at) => (open.tokens[at]! += tokens - charged[at]!));
      charged = [...to];
      this.onChange();
    };
    const cancel = (): void => {
      change(
        isUnsent() ? -1 : 0,
        costs.map(() => 0),
      );
      isOver = true;
    };
    change(1, costs);
    return {
      settle: (cost, policy = limits[0]!.policy) =>
        change(
          0,
          limits.map((limit, at) => (limit.policy === policy ? cost : charged[at]!)),
        ),
      cancel,
      withdraw() {
        if (isOver || !isUnsent()) return false;
        tally!.calls--;
        costs.forEach((cost, at) => (tally!.tokens[at]! -= cost));
        tally = undefined;
        return true;
      },
    };
  }

  /** Hands over reports for as long as `accept` takes them. */
  drain(accept: (report: OutageAdmissions) => boolean): void {
    const nowMs = this.settings.nowMs();
    for (const [id, tally] of this.tallies) {
      const { limits, hashed, sinceMs } = tally;
      while (tally.calls > 0 || tally.tokens.some((tokens) => tokens !== 0)) {
        const calls = Math.min(tally.calls, MAX_REPEATS);
        const part = calls < tally.calls ? calls / tally.calls : 1;
        const tokens = tally.tokens.map((all) =>
          Math.min(Math.round(all * part), Number.MAX_SAFE_INTEGER),
        );
        const agoMs = Math.max(0, nowMs - sinceMs);
        const report = { limits: [...limits], hashed, calls, tokens, agoMs };
        if (!accept({ action: 'charge', id: crypto.randomUUID(), ...report })) return;
        tally.calls -= calls;
        tokens.forEach((sent, at) => (tally.tokens[at] = part < 1 ? tally.tokens[at]! - sent : 0));
      }
      this.tallies.delete(id);
      this.saidFull = false;
    }
  }

  private tallyOf(id: string, empty: Tally): Tally | undefined {
    const { tallies, settings } = this;
    if (!tallies.has(id) && tallies.size < settings.maxKeys) tallies.set(id, empty);
    const tally = tallies.get(id);
    if (!tally && !this.saidFull)
      settings.logger.warn('the outage has passed maxKeys, so calls on new keys go uncharged');
    this.saidFull ||= !tally;
    return tally;
  }
}
