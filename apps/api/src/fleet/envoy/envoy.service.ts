import { Injectable } from '@nestjs/common';
import {
  MAX_ENVOY_ENTRIES,
  type CheckLimit,
  type IgnoredLimit,
  type Policy,
  type UnmatchedShape,
} from '@spillway/contracts';
import type { Actor } from '../../access';
import { Broadcast, Jobs, Problem } from '../../platform';
import { PolicyCatalog, type CatalogChange } from '../../policies';
import { Caller } from '../check/caller';
import { CheckService } from '../check/check.service';
import { DescriptorIndex, type DescriptorMatch } from './descriptor-index';
import type { Descriptor, RateLimitRequest, RateLimitResponse } from './messages';
import { RecentSightings } from './recent-sightings';
import { responseTo, unlimitedResponse } from './responses';
import { planWith, unitName } from './units';

const MAX_DESCRIPTORS = 100;
const MAX_NAME_LENGTH = 200;

/** gRPC's call. Envoy cancels it when its own timeout has passed, or its client has left. */
export interface Cancellable {
  readonly cancelled: boolean;
  once(event: 'cancelled', listener: () => void): unknown;
}

/** Answers Envoy's question as one call of /check, with a limit for each descriptor that has one. */
@Injectable()
export class EnvoyService {
  readonly unmatched: RecentSightings<Pick<UnmatchedShape, 'domain' | 'keys'>>;
  readonly ignoredLimits: RecentSightings<Omit<IgnoredLimit, 'calls' | 'lastSeenAt'>>;
  private index: DescriptorIndex | undefined;

  constructor(
    private readonly catalog: PolicyCatalog,
    private readonly checks: CheckService,
    broadcast: Broadcast,
    jobs: Jobs,
  ) {
    this.unmatched = new RecentSightings('envoy-unmatched', broadcast, jobs);
    this.ignoredLimits = new RecentSightings('envoy-ignored-limits', broadcast, jobs);
    catalog.subscribe((change) => {
      if (differ(change, (policy) => policy.envoy)) this.unmatched.forget();
      if (!differ(change, (policy) => policy.envoy && policy)) return;
      this.index = undefined;
      this.ignoredLimits.forget();
    });
  }

  async shouldRateLimit(
    request: RateLimitRequest,
    actor: Actor,
    call: Cancellable,
  ): Promise<RateLimitResponse> {
    assertWellFormed(request);
    const { domain, descriptors } = request;
    const caller = new Caller(actor, `envoy:${domain}`, (listener) =>
      call.cancelled ? listener() : call.once('cancelled', listener),
    );
    const [limits, pastCosts]: [CheckLimit[], (CheckLimit & { cost: number })[]] = [[], []];
    const decided = descriptors.map((descriptor) => {
      const match = this.match(domain, descriptor);
      if (!match) return undefined;
      const { policy, key } = match;
      const plan = this.planFor(policy, descriptor);
      const limit = { policy: policy.name, key, plan, cost: costOf(descriptor, request) };
      const isPast = descriptor.isNegativeHits || isReportedCost(policy, descriptor);
      (isPast ? pastCosts : limits).push(limit);
      return isPast ? undefined : policy;
    });
    if (pastCosts.length > 0) this.checks.chargeAfterwards(pastCosts, caller);
    if (limits.length === 0) return unlimitedResponse(descriptors.length);

    // Envoy never says when a request has ended, so it takes no slot.
    const decision = await this.checks.check({ limits, hold: 0 }, caller);
    if (!decision) throw new Problem(408, 'The caller has left');
    return responseTo(decided, decision, (name) => this.catalog.state.get(name)?.policy);
  }

  private match(domain: string, { entries }: Descriptor): DescriptorMatch | undefined {
    this.index ??= new DescriptorIndex(this.catalog.state.all().map(({ policy }) => policy));
    const match = this.index.find(domain, entries);
    if (match) return match;
    const keys = entries.slice(0, MAX_ENVOY_ENTRIES + 1).map(({ key }) => shortened(key));
    this.unmatched.count({ domain: shortened(domain), keys });
    return undefined;
  }

  /** A limit that only the gateway knew could be neither explained nor changed in the console. */
  private planFor(policy: Policy, { limit }: Descriptor): string | undefined {
    if (!limit) return undefined;
    const found = planWith(policy, limit);
    if (found) return found.plan;
    const { requestsPerUnit: requests } = limit;
    this.ignoredLimits.count({ policy: policy.name, requests, unit: unitName(limit) });
    return undefined;
  }
}

function shortened(name: string): string {
  return name.slice(0, MAX_NAME_LENGTH);
}

function differ(change: CatalogChange, partOf: (policy: Policy) => unknown): boolean {
  return change.policies.some((name) => {
    const [was, is] = [change.before, change.after].map((state) => state.get(name)?.policy);
    return JSON.stringify(was && partOf(was)) !== JSON.stringify(is && partOf(is));
  });
}

function assertWellFormed({ domain, descriptors }: RateLimitRequest): void {
  if (domain === '') throw Problem.invalidField('domain', 'must not be empty');
  if (descriptors.length === 0 || descriptors.length > MAX_DESCRIPTORS) {
    throw Problem.invalidField('descriptors', `must be 1 to ${MAX_DESCRIPTORS}`);
  }
}

/** On the request 0 means unset. On a descriptor it means 0. */
function costOf({ hitsAddend, isNegativeHits }: Descriptor, request: RateLimitRequest): number {
  const hits = hitsAddend?.value ?? (request.hitsAddend || 1);
  return isNegativeHits ? -hits : hits;
}

/** Nothing in Envoy's request says that it comes after the response, so the policy must. */
function isReportedCost({ envoy }: Policy, { hitsAddend }: Descriptor): boolean {
  return envoy!.costsAfterwards === true && Boolean(hitsAddend?.value);
}
