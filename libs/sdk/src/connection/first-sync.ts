/** Holds the first calls back until the server's policies are here, but not for long. */
export class FirstSync {
  /** Calls should wait. */
  holding: boolean;
  private isFinished: boolean;
  private held: (() => void)[] = [];
  private patience: NodeJS.Timeout | undefined;
  private readiness: { promise: Promise<void>; resolve(): void; timer: NodeJS.Timeout } | undefined;

  constructor(
    isExpected: boolean,
    private readonly timeoutMs: number,
    private readonly readyTimeoutMs: number,
  ) {
    this.holding = isExpected;
    this.isFinished = !isExpected;
  }

  get holdsCalls(): boolean {
    return this.held.length > 0;
  }

  /** The time-out runs from the first call, whether or not that call can wait. */
  hold(resume?: () => void): void {
    this.patience ??= setTimeout(
      // What the socket has already brought is read first: this process may have been busy.
      () => setImmediate(() => this.stopHolding()),
      this.timeoutMs,
    ).unref();
    if (resume) this.held.push(resume);
  }

  stopHolding(): void {
    this.holding = false;
    clearTimeout(this.patience);
    for (const resume of this.held.splice(0)) resume();
  }

  /** The sync is done, or is no longer worth waiting for. */
  finish(): void {
    this.isFinished = true;
    this.stopHolding();
    clearTimeout(this.readiness?.timer);
    this.readiness?.resolve();
  }

  ready(): Promise<void> {
    if (this.isFinished) return Promise.resolve();
    if (!this.readiness) {
      let resolve!: () => void;
      const promise = new Promise<void>((resolver) => (resolve = resolver));
      const timer = setTimeout(() => this.finish(), this.readyTimeoutMs);
      this.readiness = { promise, resolve, timer };
    }
    return this.readiness.promise;
  }
}
