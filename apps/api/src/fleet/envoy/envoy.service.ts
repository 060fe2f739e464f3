import { Injectable } from '@nestjs/common';
import type { Policy } from '@spillway/contracts';
import { PendingDecision } from '@spillway/engine';
import type { Actor } from '../../access';
import { Problem } from '../../platform';
import { PolicyCatalog, type CatalogChange } from '../../policies';
import { CheckService } from '../check/check.service';
import { DescriptorIndex } from './descriptor-index';
import type { Descriptor, RateLimitRequest, RateLimitResponse } from './messages';
import { responseTo, unlimitedResponse } from './responses';
import { UnmatchedShapes } from './unmatched-shapes';

const MOST_DESCRIPTORS = 100;

/** gRPC's call. Envoy cancels it when its own timeout has passed, or its client has left. */
export interface Cancellable {
  readonly cancelled: boolean;
  once(event: 'cancelled', listener: () => void): unknown;
}

/** Answers Envoy's question as one call of /check, with a limit for each descriptor that has one. */
@Injectable()
export class EnvoyService {
  private index: DescriptorIndex | undefined;
  private readonly policyNamed = (name: string): Policy | undefined =>
    this.catalog.state.get(name)?.policy;

  constructor(
    private readonly catalog: PolicyCatalog,
    private readonly checks: CheckService,
    private readonly unmatched: UnmatchedShapes,
  ) {
    catalog.subscribe((change) => {
      if (!changesMatches(change)) return;
      this.index = undefined;
      unmatched.forget();
    });
  }

  async shouldRateLimit(
    request: RateLimitRequest,
    actor: Actor,
    call: Cancellable,
  ): Promise<RateLimitResponse> {
    assertWellFormed(request);
    const { domain, descriptors } = request;
    this.index ??= new DescriptorIndex(this.catalog.state.all().map(({ policy }) => policy));
    const matches = descriptors.map(({ entries }) => this.index!.find(domain, entries));
    const limits = descriptors.flatMap((descriptor, at) => {
      const match = matches[at];
      if (match)
        return { policy: match.policy.name, key: match.key, cost: costOf(descriptor, request) };
      this.unmatched.count(domain, descriptor.entries);
      return [];
    });
    if (limits.length === 0) return unlimitedResponse(descriptors.length);

    const checked = await this.checks.check({ limits }, actor);
    const decision =
      checked instanceof PendingDecision ? await unlessCancelled(checked, call) : checked;
    // Envoy never says when a request has ended.
    decision.release();
    return responseTo(matches, decision, this.policyNamed);
  }
}

function changesMatches({ policies, before, after }: CatalogChange): boolean {
  return policies.some((name) => {
    const [was, is] = [before, after].map((state) => state.get(name)?.policy.envoy);
    return JSON.stringify(was) !== JSON.stringify(is);
  });
}

function assertWellFormed({ domain, descriptors }: RateLimitRequest): void {
  if (domain === '') throw Problem.invalidField('domain', 'must not be empty');
  if (descriptors.length === 0 || descriptors.length > MOST_DESCRIPTORS) {
    throw Problem.invalidField('descriptors', `must be 1 to ${MOST_DESCRIPTORS}`);
  }
}

/** On the request 0 means unset. On a descriptor it means 0. A refund is not made, nor charged. */
function costOf({ hitsAddend, isNegativeHits }: Descriptor, request: RateLimitRequest): number {
  return isNegativeHits ? 0 : (hitsAddend?.value ?? (request.hitsAddend || 1));
}

function unlessCancelled(pending: PendingDecision, call: Cancellable): PendingDecision['decision'] {
  const cancel = (): void => pending.cancel(new Problem(408, 'The caller has left'));
  if (call.cancelled) cancel();
  else call.once('cancelled', cancel);
  return pending.decision;
}
