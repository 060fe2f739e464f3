import type { BatchDecision, FollowUp } from '@spillway/contracts';
import { checkOptions, checkRequest, checkTakeAllOptions } from '../call-options';
import type { Decision, Reservation } from '../types/decision';
import type { ReserveOptions, TakeOptions, TakeRequest } from '../types/limiter';
import type { RemoteLimiter, RemoteLimiterOptions } from '../types/remote';
import type { LimiterStatus } from '../types/stats';
import { CallBatcher } from './call-batcher';
import { RemoteDecision } from './decision';
import type { Settle } from './follow-ups';
import { fitKey, hashSecretKey, hideSecretKeys, type SentLimits } from './keys';
import { KnownKeys } from './known-keys';
import { KnownPolicies } from './known-policies';
import { OutageBuckets } from './outage-buckets';
import { OutageLog, type OutageAdmission } from './outage-log';
import { Question } from './question';
import { RememberedRejections } from './rejections';
import { CheckClient } from './check-client';
import { mistake, readRemoteSettings, spanMs } from './settings';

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

class FetchLimiter implements RemoteLimiter {
  private readonly policies: KnownPolicies;
  private readonly keys: KnownKeys;
  private readonly server: CheckClient;
  private readonly rejections: RememberedRejections;
  private readonly local: OutageBuckets;
  private readonly outageLog: OutageLog;
  private readonly batches: CallBatcher;
  private readonly holdMs: number | undefined;
  private readonly followUp = (followUp: FollowUp, replaced?: Settle): void =>
    this.batches.followUp(followUp, replaced);

  constructor(options: RemoteLimiterOptions) {
    const settings = readRemoteSettings(options);
    this.policies = new KnownPolicies(options.policies, settings.logger);
    this.holdMs = settings.holdMs;
    this.server = new CheckClient(settings);
    this.rejections = new RememberedRejections(settings);
    this.keys = new KnownKeys(this.policies, settings);
    this.local = new OutageBuckets(this.policies, this.keys, settings);
    this.outageLog = new OutageLog(settings, () => this.batches.reportSoon());
    const { server, policies, rejections, outageLog } = this;
    this.batches = new CallBatcher(server, policies, rejections, outageLog, settings);
    if (!settings.url) settings.logger.warn('no url is set, so limits hold in this isolate alone');
  }

  get status(): LimiterStatus {
    return this.server.status;
  }

  async ready(): Promise<void> {
    const isReady = this.status === 'connected' && this.policies.areAllHeardOf;
    if (!isReady && this.status !== 'standalone') await this.batches.declareAll();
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
    this.policies.checkKey(policy, key);
    const forMs = spanMs('duration', duration);
    await this.ready();
    const { limits, hashed } = hideSecretKeys([{ policy, key }], this.policies);
    this.keys.pause(policy, limits[0]!.key, forMs);
    if (this.status === 'standalone') return;
    const isHashed = hashed !== undefined;
    const body = JSON.stringify({ policy, key: limits[0]!.key, isHashed, duration: forMs });
    if (await this.server.postInTime('/check/pause', body)) return;
    throw new Error(`Spillway: the pause of "${policy}" did not reach the server`);
  }

  markKeysSecret(policy: string): void {
    this.policies.declaration(policy).secretKeys = true;
  }

  keyOf(policy: string, key: string): string {
    this.policies.checkKey(policy, key);
    return this.policies.hasSecretKeys(policy) ? hashSecretKey(key) : fitKey(key);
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

  private async decide(requests: readonly TakeRequest[], options: CallOptions): Promise<Decision> {
    const { signal, horizonMs, priority, tenant } = options;
    const maxWait = options.maxWait === undefined ? undefined : spanMs('maxWait', options.maxWait);
    const sent = hideSecretKeys(requests, this.policies);
    signal?.throwIfAborted();
    const { limits, hashed } = sent;
    const policies = limits.map(({ policy }) => policy);
    const isSingle = limits.length === 1 && horizonMs === undefined;
    const { isResting } = this.server;
    let inOutage: OutageAdmission | undefined;
    const maxWaitMs = horizonMs === undefined ? (maxWait ?? Infinity) : 0;
    const waitMs = (): number => Math.min(maxWaitMs, this.policies.maxWaitMs(policies));

    let decision = isSingle ? this.repeatRejection(sent, isResting, waitMs()) : undefined;
    if (!decision && !isResting) {
      const call = { limits, hashed, priority, tenant, maxWait, horizonMs, hold: this.holdMs };
      decision = await new Question(this.batches, {
        json: JSON.stringify(call),
        policies,
        waitMs,
        signal,
        onLate: ({ receipt, held }) => {
          // One charge must stand if the call was admitted here too, and otherwise none.
          const action = inOutage?.withdraw() ? held && 'release' : 'cancel';
          if (receipt && action) this.followUp({ action, receipt });
        },
      }).decision;
      if (decision) this.keys.note(limits, decision);
      if (isSingle && decision) this.rejections.note(limits[0]!, decision);
      else if (isSingle) decision = this.repeatRejection(sent, true);
    }
    if (!decision) {
      decision = this.local.decide(limits);
      if (this.status !== 'standalone') inOutage = this.logOutage(sent, decision);
    }
    return new RemoteDecision(decision, limits, this.followUp, inOutage);
  }

  private repeatRejection(
    sent: SentLimits,
    isOutage: boolean,
    waitMs = 0,
  ): BatchDecision | undefined {
    const rejection = this.rejections.repeat(sent, isOutage, waitMs);
    if (rejection) this.batches.reportSoon();
    return rejection;
  }

  private logOutage(sent: SentLimits, decision: BatchDecision): OutageAdmission | undefined {
    const { limits } = sent;
    if (decision.allowed) {
      const costs = limits.map((limit) => this.local.costOf(limit));
      return this.outageLog.admit(sent, costs);
    }
    const rejected = limits.find(({ policy }) => policy === decision.policy) ?? limits[0]!;
    this.rejections.count(rejected, sent, decision.reason);
    this.batches.reportSoon();
    return undefined;
  }
}

function requestOf(
  policy: string,
  key: string,
  { cost, plan, parentKeys }: TakeOptions,
): TakeRequest {
  return { policy, key, cost, plan, parentKeys };
}
