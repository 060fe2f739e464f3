import type { BatchDecision, BatchResult, FollowUp } from '@spillway/contracts';
import { checkOptions, checkRequest, checkTakeAllOptions } from '../call-options';
import type { Decision, Reservation } from '../types/decision';
import type { ReserveOptions, TakeOptions, TakeRequest } from '../types/limiter';
import type { RemoteLimiter, RemoteLimiterOptions } from '../types/remote';
import type { LimiterStatus } from '../types/stats';
import { Batches, type Call } from './batches';
import { RemoteDecision } from './decision';
import { KnownPolicies } from './known-policies';
import { LocalBuckets } from './local-buckets';
import { Refusals } from './refusals';
import { Server } from './server';
import { mistake, readSettings, spanMs } from './settings';

/** It does no I/O and sets no timer, so a Worker may call it at the top of a module. */
export function createRemoteLimiter<Name extends string>(
  options: RemoteLimiterOptions<Name>,
): RemoteLimiter<Name> {
  return new FetchLimiter(options);
}

/** What holds for a call as a whole. */
type CallOptions = Omit<TakeOptions, 'cost' | 'plan' | 'parentKeys'> & {
  horizonMs?: number | null;
};

interface Question extends Pick<Call, 'json' | 'policies'> {
  readonly mostWaitMs: number;
  readonly signal: AbortSignal | undefined;
  onLate(decision: BatchDecision): void;
}

class FetchLimiter implements RemoteLimiter {
  private readonly policies: KnownPolicies;
  private readonly server: Server;
  private readonly refusals: Refusals;
  private readonly local: LocalBuckets;
  private readonly batches: Batches;
  private readonly holdMs: number | undefined;
  private readonly followUp = (followUp: FollowUp): void => this.batches.followUp(followUp);

  constructor(options: RemoteLimiterOptions) {
    const settings = readSettings(options);
    this.policies = new KnownPolicies(options.policies);
    this.holdMs = settings.holdMs;
    this.server = new Server(settings);
    this.refusals = new Refusals(settings);
    this.local = new LocalBuckets(this.policies, settings);
    this.batches = new Batches(this.server, this.policies, this.refusals, settings);
    if (!settings.url) settings.logger.warn('no url is set, so limits hold in this isolate alone');
  }

  get status(): LimiterStatus {
    return this.server.status;
  }

  async ready(): Promise<void> {
    if (this.status !== 'connected' && this.status !== 'standalone')
      await this.batches.declareAll();
  }

  takeNow(): undefined {
    return undefined;
  }

  async take(policy: string, key: string, options: TakeOptions = {}): Promise<Decision> {
    checkOptions('take', policy, key, options);
    return this.decide([requestOf(policy, key, options)], options);
  }

  async takeAll(requests: readonly TakeRequest[], options: TakeOptions = {}): Promise<Decision> {
    if (!Array.isArray(requests) || requests.length === 0)
      throw mistake('takeAll needs an array of requests');
    checkTakeAllOptions(options);
    requests.forEach(checkRequest);
    return this.decide(requests, options);
  }

  async reserve(policy: string, key: string, options: ReserveOptions = {}): Promise<Reservation> {
    checkOptions('reserve', policy, key, options);
    const horizonMs = options.horizon === undefined ? null : spanMs('horizon', options.horizon);
    const decision = await this.decide([requestOf(policy, key, options)], {
      ...options,
      horizonMs,
    });
    if ('delayMs' in decision) return decision as Reservation;
    const start = decision.allowed
      ? { delayMs: 0, startAt: Date.now() }
      : { delayMs: null, startAt: null };
    return Object.assign(decision, start);
  }

  async pause(policy: string, key: string, duration: number | string): Promise<void> {
    const body = JSON.stringify({
      policy,
      key: this.keyOf(policy, key),
      duration: spanMs('duration', duration),
    });
    await this.ready();
    if (await this.server.postInTime('/check/pause', body)) return;
    throw new Error(`Spillway: the pause of "${policy}" did not reach the server`);
  }

  markKeysSecret(policy: string): void {
    this.policies.declaration(policy).secretKeys = true;
  }

  keyOf(policy: string, key: string): string {
    this.policies.declaration(policy);
    if (typeof key === 'string' && key !== '') return key;
    throw mistake(`policy "${policy}" needs a string as key, and not an empty one`);
  }

  flush(): Promise<void> {
    return this.batches.flush(false);
  }

  close(): Promise<void> {
    return this.batches.flush(true);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  private async decide(limits: readonly TakeRequest[], options: CallOptions): Promise<Decision> {
    const { signal, horizonMs, priority, tenant } = options;
    const maxWait = options.maxWait === undefined ? undefined : spanMs('maxWait', options.maxWait);
    for (const { policy, key } of limits) this.keyOf(policy, key);
    signal?.throwIfAborted();
    const policies = limits.map(({ policy }) => policy);
    const single = limits.length === 1 && horizonMs === undefined ? limits[0] : undefined;

    let decision = this.repeatRefusal(single, this.server.isResting);
    if (!decision && !this.server.isResting) {
      const json = JSON.stringify({
        limits,
        priority,
        tenant,
        maxWait,
        horizonMs,
        hold: this.holdMs,
      });
      const mostWaitMs = horizonMs === undefined ? (maxWait ?? Infinity) : 0;
      // The caller has had another answer by then. If that was an admission, the charge stands.
      const onLate = ({ receipt, held }: BatchDecision): void => {
        const action = decision?.allowed ? held && 'release' : 'cancel';
        if (receipt && action) this.followUp({ action, receipt });
      };
      decision = await this.ask({ json, policies, mostWaitMs, signal, onLate });
      if (decision && single) this.refusals.note(single, decision);
      decision ??= this.repeatRefusal(single, true);
    }
    decision ??= this.local.decide(limits);
    return new RemoteDecision(decision, policies, this.followUp);
  }

  private repeatRefusal(
    request: TakeRequest | undefined,
    isOutage: boolean,
  ): BatchDecision | undefined {
    const refusal = request && this.refusals.repeat(request, isOutage);
    if (refusal) this.batches.reportSoon();
    return refusal;
  }

  /** Resolves with undefined in an outage. */
  private ask({
    json,
    policies,
    mostWaitMs,
    signal,
    onLate,
  }: Question): Promise<BatchDecision | undefined> {
    let abort: () => void;
    return new Promise<BatchDecision | undefined>((resolve, reject) => {
      let isOver = false;
      const fail = (error: unknown): void => ((isOver = true), reject(error));
      const answer = (result: BatchResult | undefined): void => {
        if (isOver) return void (result && 'allowed' in result && onLate(result));
        if (result && 'couldWait' in result) return send(true);
        if (result && 'detail' in result && result.status < 500)
          return fail(mistake(result.detail));
        isOver = true;
        resolve(result && 'allowed' in result ? result : undefined);
      };
      const call: Call = { json, policies, answer, fail };
      const send = (isAlone: boolean): void => {
        const waitMs = Math.min(
          mostWaitMs,
          Math.max(...policies.map((name) => this.policies.mostWaitMs(name))),
        );
        if (isAlone || waitMs > 0) this.batches.sendAlone(call, waitMs, signal);
        else this.batches.add(call);
      };
      abort = () => fail(signal!.reason);
      signal?.addEventListener('abort', abort);
      send(false);
    }).finally(() => signal?.removeEventListener('abort', abort));
  }
}

function requestOf(
  policy: string,
  key: string,
  { cost, plan, parentKeys }: TakeOptions,
): TakeRequest {
  return { policy, key, cost, plan, parentKeys };
}
