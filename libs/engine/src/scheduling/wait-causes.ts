/** What a call waits for. The last two are named as the reasons for which they refuse a call. */
export type WaitCause = 'tokens' | 'concurrency' | 'paused';
export type TimeByCause = Readonly<Record<WaitCause, number>>;

const CAUSES = ['tokens', 'concurrency', 'paused'] as const;

/** How long a queue has stood still for each cause. Every call in it waits for what its first does. */
export class WaitCauses {
  current: WaitCause = 'tokens';
  private before: TimeByCause = { tokens: 0, concurrency: 0, paused: 0 };

  constructor(private sinceUs: number) {}

  note(cause: WaitCause, nowUs: number): void {
    if (cause === this.current) return;
    this.before = this.read(nowUs);
    this.current = cause;
    this.sinceUs = nowUs;
  }

  read(nowUs: number): TimeByCause {
    const { before, current } = this;
    return { ...before, [current]: before[current] + nowUs - this.sinceUs };
  }

  /** The cause that has taken the most time since an earlier reading. */
  mainSince(earlier: TimeByCause, nowUs: number): WaitCause {
    const now = this.read(nowUs);
    const timeOf = (cause: WaitCause): number => now[cause] - earlier[cause];
    return CAUSES.reduce((main, each) => (timeOf(each) > timeOf(main) ? each : main), this.current);
  }
}
