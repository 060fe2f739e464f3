import type { LimitTerms } from '@spillway/bucket';
import { resolveTerms, type BatchDecision, type Policy } from '@spillway/contracts';
import type { TakeRequest } from '../types/limiter';
import { keepLatest } from './keep-latest';
import type { KnownPolicies } from './known-policies';
import type { RemoteSettings } from './settings';

interface KnownLimit {
  readonly plan: string | undefined;
  readonly capacity: number;
  /** How long it takes to fill, or null for never. */
  readonly windowMs: number | null;
}

/** What the server last said of keys, to follow in an outage: a plan, an override, a pause or a quota's balance. */
export class KnownKeys {
  private readonly limits = new Map<string, KnownLimit>();
  private readonly quotas = new Map<string, { spent: number; resetsAtMs: number }>();
  private readonly pausesEndAtMs = new Map<string, number>();

  constructor(
    private readonly policies: KnownPolicies,
    private readonly settings: RemoteSettings,
  ) {}

  note(requests: readonly TakeRequest[], decision: BatchDecision): void {
    const { policy, key, limit: capacity, timing, reason } = decision;
    if (reason === 'paused') this.pause(policy, key, decision.retryAfterMs ?? 0);
    else if (this.pausesEndAtMs.size > 0) this.pausesEndAtMs.delete(idOf(policy, key));

    const known = this.policies.find(policy);
    if (known?.perCustomer || capacity !== known?.capacity) {
      const plan = requests.find((request) => request.policy === policy)?.plan;
      const limit = { plan, capacity, windowMs: timing[0] };
      keepLatest(this.limits, idOf(policy, key), limit, this.settings.maxKeys);
    } else if (this.limits.size > 0) this.limits.delete(idOf(policy, key));

    if (!known?.resets && known?.refill !== 0) return;
    const { nowMs, maxKeys } = this.settings;
    const spent = capacity - decision.remaining;
    const resetsAtMs = nowMs() + (timing[1] ?? Infinity);
    keepLatest(this.quotas, idOf(policy, key), { spent, resetsAtMs }, maxKeys);
  }

  /** What a quota had spent by its last answer. It is told once, since an outage's bucket counts on from there. */
  takeSpent(policy: string, key: string): number | undefined {
    const quota = this.quotas.get(idOf(policy, key));
    this.quotas.delete(idOf(policy, key));
    return quota && (this.settings.nowMs() < quota.resetsAtMs ? quota.spent : 0);
  }

  pause(policy: string, key: string, forMs: number): void {
    const { nowMs, maxKeys } = this.settings;
    const endsAtMs = nowMs() + Math.max(forMs, this.pausedForMs(policy, key));
    keepLatest(this.pausesEndAtMs, idOf(policy, key), endsAtMs, maxKeys);
  }

  /** 0 or less if the key is not paused. */
  pausedForMs(policy: string, key: string): number {
    return (this.pausesEndAtMs.get(idOf(policy, key)) ?? -Infinity) - this.settings.nowMs();
  }

  termsOf(policy: Policy, key: string, plan: string | undefined): LimitTerms {
    const terms = resolveTerms(policy, undefined, plan);
    const known = this.limits.get(idOf(policy.name, key));
    if (!known || known.plan !== plan) return terms;
    const { capacity, windowMs } = known;
    return { ...terms, capacity, refill: windowMs ? capacity : 0, perMs: windowMs ?? 0 };
  }
}

function idOf(policy: string, key: string): string {
  return `${policy} ${key}`;
}
