import {
  MAX_PER_BATCH,
  type BatchReply,
  type BatchResult,
  type FollowUp,
} from '@spillway/contracts';
import { FollowUps, type Settle } from './follow-ups';
import type { KnownPolicies } from './known-policies';
import type { OutageLog } from './outage-log';
import type { RememberedRejections } from './rejections';
import type { CheckClient } from './check-client';
import type { RemoteSettings } from './settings';

/** Well within what the server takes, even if each is three bytes. */
const MAX_CHARACTERS = 200_000;
/** With no request under way, this many go in two, so that this process and the server work at once. */
const SPLIT_FROM_CALLS = 32;
/** Each holds a key, which may be 8,192 characters. */
const MAX_REJECTIONS = 25;
/** A late request is left to finish, or a connection that is slow to open would never be opened. */
const LATE_MS = 10_000;
/** How long what nobody waits for may wait for a batch to ride in. */
const REPORT_MS = 1000;

export interface QueuedCall {
  readonly json: string;
  readonly policies: readonly string[];
  /** Given undefined if the server does not answer in time, and then the late result, if one comes. */
  answer(result: BatchResult | undefined): void;
  fail(error: unknown): void;
}

interface SendOptions {
  readonly timeoutMs: number;
  readonly mayWait?: true;
  readonly signal?: AbortSignal | undefined;
  /** Policies to declare, beside those of the calls. */
  readonly names?: string[];
  readonly isLast?: boolean;
}

/** In Node such a timer does not keep the process alive. */
function later(run: () => void, delayMs: number): ReturnType<typeof setTimeout> {
  const timer = setTimeout(run, Math.min(delayMs, 2 ** 31 - 1));
  timer.unref?.();
  return timer;
}

/**
 * In Node a turn is the event loop's, so that requests which arrived together share a batch. A Worker's
 * requests may not share a fetch, and Next.js's edge runtime has only a stub of `setImmediate`.
 */
function atEndOfTurn(run: () => void): void {
  const isEdge = 'WebSocketPair' in globalThis || 'EdgeRuntime' in globalThis;
  const afterIo: unknown = isEdge ? undefined : Reflect.get(globalThis, 'setImmediate');
  if (typeof afterIo === 'function') afterIo(run);
  else queueMicrotask(run);
}

/**
 * Sends the calls of one turn in one request. Nothing here depends on a timer of an earlier turn,
 * which in a Worker may never fire.
 */
export class CallBatcher {
  private readonly followUps = new FollowUps();
  private readonly inFlight = new Map<Promise<void>, { overdueAtMs: number }>();
  private calls: QueuedCall[] = [];
  private isDue = false;
  private reportAtMs = Infinity;
  private lastFault: string | undefined;

  constructor(
    private readonly server: CheckClient,
    private readonly policies: KnownPolicies,
    private readonly rejections: RememberedRejections,
    private readonly outageLog: OutageLog,
    private readonly settings: RemoteSettings,
  ) {}

  add(call: QueuedCall): void {
    this.calls.push(call);
    this.sendThisTurn();
  }

  /** For a call that may wait for tokens. The server charges nothing once `signal` has aborted. */
  sendAlone(call: QueuedCall, waitMs: number, signal: AbortSignal | undefined): void {
    void this.send([call], { timeoutMs: this.settings.timeoutMs + waitMs, mayWait: true, signal });
  }

  followUp(followUp: FollowUp, replaced?: Settle): void {
    if (!this.followUps.add(followUp, replaced))
      this.settings.logger.warn(`too much is unsent, so a ${followUp.action} is lost`);
    if (followUp.action !== 'release') this.rejections.forget();
    this.sendThisTurn();
  }

  /** Called when there is something to say that can wait for the next batch, but not for long. */
  reportSoon(): void {
    const nowMs = this.settings.nowMs();
    if (nowMs >= this.reportAtMs) this.sendThisTurn();
    if (this.reportAtMs !== Infinity) return;
    this.reportAtMs = nowMs + REPORT_MS;
    later(() => this.sendThisTurn(), REPORT_MS);
  }

  logFault(fault: string): void {
    if (fault !== this.lastFault) this.settings.logger.error((this.lastFault = fault));
  }

  declareAll(): Promise<void> {
    return this.send([], { timeoutMs: this.settings.readyTimeoutMs, names: this.policies.names });
  }

  /** Waits for the requests under way, or until they are overdue. */
  async flush(isLast: boolean): Promise<void> {
    const wasInOutage = !this.outageLog.isEmpty;
    if (isLast || this.isDue || !this.followUps.isEmpty || !this.outageLog.isEmpty)
      this.sendAll(isLast);
    await this.awaitRequests();
    // The first request after an outage only finds that it is over, and a reply can make more due.
    const hasMore = wasInOutage || !this.followUps.isEmpty;
    if (!hasMore || this.server.status !== 'connected') return;
    this.sendAll(isLast);
    await this.awaitRequests();
  }

  private async awaitRequests(): Promise<void> {
    const nowMs = this.settings.nowMs();
    for (const [sent, { overdueAtMs }] of this.inFlight)
      if (overdueAtMs < nowMs) this.inFlight.delete(sent);
    let timer;
    const overdue = new Promise(
      (resolve) => (timer = setTimeout(resolve, this.settings.timeoutMs)),
    );
    await Promise.race([Promise.all(this.inFlight.keys()), overdue]);
    clearTimeout(timer);
  }

  private get hasReport(): boolean {
    return !this.followUps.isEmpty || !this.outageLog.isEmpty || this.rejections.hasUnreported;
  }

  private sendThisTurn(): void {
    if (this.isDue) return;
    this.isDue = true;
    atEndOfTurn(() => this.sendAll(false));
  }

  private sendAll(isLast: boolean): void {
    const { calls, followUps, rejections, outageLog, server, settings } = this;
    const { timeoutMs } = settings;
    this.calls = [];
    this.isDue = false;
    this.reportAtMs = Infinity;
    const hasCalls = calls.length > 0;
    const isSplit = calls.length >= SPLIT_FROM_CALLS && this.inFlight.size === 0;
    const most = Math.min(MAX_PER_BATCH, isSplit ? Math.ceil(calls.length / 2) : Infinity);
    while (calls.length > 0) {
      let [count, characters] = [1, calls[0]!.json.length];
      while (
        count < Math.min(calls.length, most) &&
        (characters += calls[count]!.json.length) < MAX_CHARACTERS
      )
        count++;
      void this.send(calls.splice(0, count), { timeoutMs });
    }
    if (!settings.url) return;
    if (isLast || server.status === 'connected') {
      outageLog.drain((report) => followUps.add(report));
      const nowMs = settings.nowMs();
      while (followUps.hasDue(nowMs) || rejections.hasUnreported)
        void this.send([], { timeoutMs, isLast });
    } else if (this.hasReport) {
      // One request finds out whether the server is back.
      if (server.isResting || hasCalls) this.reportSoon();
      else void this.send([], { timeoutMs });
    }
  }

  private send(
    calls: readonly QueuedCall[],
    { timeoutMs, mayWait, signal, names = [], isLast }: SendOptions,
  ): Promise<void> {
    const { server, settings, policies } = this;
    const nowMs = settings.nowMs();
    const followUps = this.followUps.take(MAX_PER_BATCH, nowMs, settings.timeoutMs);
    // The server cannot tell a repeat of these, so they go to none that may be away.
    const mayReport = isLast || server.status === 'connected';
    const repeatedRejections = mayReport ? this.rejections.takeUnreported(MAX_REJECTIONS) : [];
    const named = new Set(names);
    for (const call of calls) for (const policy of call.policies) named.add(policy);
    // The reply then says whether their limits have changed.
    for (const { policy } of repeatedRejections) named.add(policy);
    const head = JSON.stringify({
      service: settings.service,
      ...policies.describe(named),
      followUps,
      repeatedRejections,
      mayWait,
    });
    const body = `${head.slice(0, -1)},"calls":[${calls.map(({ json }) => json).join()}]}`;

    const request = new AbortController();
    const abort = (): void => request.abort();
    signal?.addEventListener('abort', abort);
    let timer: ReturnType<typeof setTimeout>;
    const sent = new Promise<void>((done) => {
      timer = later(() => {
        server.failed(`no answer in ${timeoutMs} ms`);
        for (const call of calls) call.answer(undefined);
        timer = later(abort, mayWait ? 0 : LATE_MS);
        done();
      }, timeoutMs);
      server
        .post<BatchReply>('/check/batch', body, request.signal)
        .then(
          (reply) => {
            // A request that was given up may yet be read. One that failed has hardly ever been.
            if (!reply && !request.signal.aborted)
              for (const rejection of repeatedRejections) this.rejections.addUnreported(rejection);
            this.received(reply, calls, followUps);
          },
          (error: unknown) => this.rejected(error, calls, followUps),
        )
        .finally(() => {
          clearTimeout(timer);
          signal?.removeEventListener('abort', abort);
          done();
        });
    }).then(() => void this.inFlight.delete(sent));
    if (!mayWait) this.inFlight.set(sent, { overdueAtMs: nowMs + timeoutMs });
    return sent;
  }

  private received(
    reply: BatchReply | undefined,
    calls: readonly QueuedCall[],
    followUps: FollowUp[],
  ): void {
    if (Array.isArray(reply?.results)) {
      if (reply.faults) this.followUps.confirm(followUps);
      this.policies.learn(reply.policies);
      for (const { policy } of reply.policies) this.rejections.forget(policy.name);
      if (!this.outageLog.isEmpty) this.sendThisTurn();
      for (const fault of reply.faults ?? []) this.logFault(fault);
    } else if (reply) this.server.failed('what answers is not Spillway');
    if (this.followUps.restate(followUps)) this.sendThisTurn();
    calls.forEach((call, at) => call.answer(reply?.results?.[at]));
    if (this.hasReport) this.reportSoon();
  }

  private rejected(error: unknown, calls: readonly QueuedCall[], followUps: FollowUp[]): void {
    if (calls.length === 0) {
      this.followUps.confirm(followUps);
      this.settings.logger.error((error as Error).message);
    }
    for (const call of calls) call.fail(error);
  }
}
