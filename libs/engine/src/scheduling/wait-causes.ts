/** What a call waits for. The last two are named as the reasons for which they refuse a call. */
export type WaitCause = 'tokens' | 'concurrency' | 'paused';

export interface Holdup {
  readonly policy: string;
  readonly cause: WaitCause;
}

export interface Wait extends Holdup {
  readonly us: number;
}

/**
 * How long a queue has stood still for each cause. Every call in it waits for what its first does,
 * which may be another of that call's limits.
 */
export class WaitCauses {
  private before: readonly Wait[] = [];

  constructor(
    public current: Holdup,
    private sinceUs: number,
  ) {}

  note(holdup: Holdup, nowUs: number): void {
    if (isSame(holdup, this.current)) return;
    this.before = this.read(nowUs);
    this.current = holdup;
    this.sinceUs = nowUs;
  }

  read(nowUs: number): readonly Wait[] {
    const { policy, cause } = this.current;
    return sumOf([{ policy, cause, us: nowUs - this.sinceUs }], this.before);
  }

  since(earlier: readonly Wait[], nowUs: number): readonly Wait[] {
    return sumOf(this.read(nowUs), earlier, -1);
  }
}

export function sumOf(waits: readonly Wait[], more: readonly Wait[], sign = 1): readonly Wait[] {
  const sum = [...waits];
  for (const wait of more) {
    const at = sum.findIndex((each) => isSame(each, wait));
    if (at < 0) sum.push(wait);
    else sum[at] = { ...wait, us: sum[at]!.us + sign * wait.us };
  }
  return sum;
}

/** Of equals, the first. */
export function longestOf<Each extends Wait>(waits: readonly Each[]): Each | undefined {
  return waits.reduce((main, each) => (each.us > main!.us ? each : main), waits[0]);
}

function isSame(one: Holdup, other: Holdup): boolean {
  return one.cause === other.cause && one.policy === other.policy;
}
