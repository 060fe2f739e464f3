import {
  bucketTimes,
  charge,
  compileLimit,
  newBucket,
  readyAtUs,
  settle,
  toMicroseconds,
  toRetryAfterMs,
} from '@spillway/bucket';
import type { BatchDecision, Policy, Reason } from '@spillway/contracts';
import { wholeTokens } from '@spillway/engine';
import type { TakeRequest } from '../types/limiter';
import { keepLatest } from './keep-latest';
import type { KnownKeys } from './known-keys';
import type { KnownPolicies } from './known-policies';
import { mistake, type RemoteSettings } from './settings';

/** The server may be back by then. */
const OUTAGE_RETRY_MS = 1000;

interface Claim {
  readonly policy: Policy;
  readonly key: string;
  readonly plan: string | undefined;
  cost: number;
}

/** Decides calls without the server. It cannot know of other isolates, so its share is the whole limit. */
export class OutageBuckets {
  /** In order of last use. */
  private readonly buckets = new Map<string, number[]>();

  constructor(
    private readonly policies: KnownPolicies,
    private readonly keys: KnownKeys,
    private readonly settings: RemoteSettings,
  ) {}

  decide(limits: readonly TakeRequest[]): BatchDecision {
    const isOutage = this.settings.url !== undefined;
    const nowUs = toMicroseconds(this.settings.nowMs());
    const looks = [...this.claimsOf(limits)].map(([id, claim]) => {
      const { mode = 'enforce', onOutage, scope } = claim.policy;
      const limit = compileLimit(this.keys.termsOf(claim.policy, claim.key, claim.plan));
      const spent = this.keys.takeSpent(claim.policy.name, claim.key);
      const bucket = (spent === undefined && this.buckets.get(id)) || newBucket(limit, nowUs);
      if (spent) charge(bucket, 0, limit, spent, nowUs);
      keepLatest(this.buckets, id, bucket, this.settings.maxKeys);
      const isShort = settle(bucket, 0, limit, nowUs) + claim.cost > limit.capacity;
      const rule = isOutage && scope !== 'instance' ? onOutage : 'share';
      const enforced = mode === 'enforce';
      const pausedForMs = this.keys.pausedForMs(claim.policy.name, claim.key);
      const lacksTokens = rule !== 'allow' && (isShort || rule === 'deny');
      const refuses = enforced && (pausedForMs > 0 || lacksTokens);
      return { ...claim, limit, bucket, isShort, pausedForMs, refuses, enforced };
    });
    const refuser = looks.find(({ refuses }) => refuses);
    for (const { bucket, limit, cost, isShort } of refuser ? [] : looks) {
      if (!isShort) charge(bucket, 0, limit, cost, nowUs);
    }

    const { policy, key, cost, limit, bucket, pausedForMs, enforced } = refuser ?? looks[0]!;
    let [reason, retryAfterMs]: [Reason, number | null] = ['ok', 0];
    if (refuser && pausedForMs > 0) [reason, retryAfterMs] = ['paused', Math.ceil(pausedForMs)];
    else if (refuser && isOutage) [reason, retryAfterMs] = ['outage', OUTAGE_RETRY_MS];
    else if (refuser && limit.capacity === 0) [reason, retryAfterMs] = ['blocked', null];
    else if (refuser && cost > limit.capacity) [reason, retryAfterMs] = ['too-costly', null];
    else if (refuser)
      [reason, retryAfterMs] = [
        'exhausted',
        toRetryAfterMs(readyAtUs(bucket, 0, limit, cost) - nowUs),
      ];
    const { windowMs, fullMs, nextTokenMs } = bucketTimes(bucket, limit);
    return {
      allowed: !refuser,
      reason,
      policy: policy.name,
      key,
      limit: limit.capacity,
      remaining: Math.max(0, limit.capacity - settle(bucket, 0, limit, nowUs)),
      retryAfterMs,
      waitedMs: 0,
      timing: [windowMs, fullMs, nextTokenMs, enforced],
    };
  }

  /** Each bucket once, however many requests lead to it. */
  private claimsOf(limits: readonly TakeRequest[]): Map<string, Claim> {
    const claims = new Map<string, Claim>();
    for (const request of limits) {
      const chain = this.policies.chainOf(request.policy);
      const cost = this.costOf(request);
      chain.forEach((policy, depth) => {
        const key =
          depth === 0
            ? request.key
            : (request.parentKeys?.[policy.name] ?? chain[depth - 1]!.parent!.key);
        const id = `${policy.name} ${key}`;
        const claim = claims.get(id) ?? {
          policy,
          key,
          plan: depth === 0 ? request.plan : undefined,
          cost: 0,
        };
        claim.cost += cost;
        claims.set(id, claim);
      });
    }
    return claims;
  }

  costOf({ policy, cost = 1 }: TakeRequest): number {
    const { costs } = this.policies.chainOf(policy)[0]!;
    const named = { ...this.policies.declaration(policy).costs, ...costs };
    const tokens = typeof cost === 'string' ? named[cost] : cost;
    if (typeof tokens === 'number' && tokens >= 0) return wholeTokens(tokens);
    throw mistake(`a cost must be a number from 0 up or one of the costs of policy "${policy}"`);
  }
}
