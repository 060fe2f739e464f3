import { Injectable } from '@nestjs/common';
import { toMicroseconds } from '@spillway/bucket';
import type { OutageAdmissions, RepeatedRejection } from '@spillway/contracts';
import { billOfPastCall, countOutageAdmissions } from '@spillway/engine';
import { assertMayUsePolicy, mayUsePolicy } from '../../access';
import { Ledger } from '../ledger/ledger';
import type { Caller } from './caller';
import { requestsOf } from './check.service';
import { HostedInstances } from './hosted-instances';
import { RECEIPT_LIFETIME_MS } from './receipt-signer';
import { Settlements } from './settlements';

/** Counts the calls that a remote limiter decided without the server. */
@Injectable()
export class OfflineCalls {
  constructor(
    private readonly instances: HostedInstances,
    private readonly settlements: Settlements,
    private readonly ledger: Ledger,
  ) {}

  /** A rejection that no longer fits its policy is dropped. */
  countRejections(
    { policy: name, key: given, isHashed, plan, cost, reason, calls }: RepeatedRejection,
    { actor, service }: Caller,
  ): void {
    const policy =
      mayUsePolicy(actor, name) && this.instances.of(service).engine.policies.find(name);
    if (!policy || (typeof cost === 'string' && !Object.hasOwn(policy.current.costs, cost))) return;
    const nowUs = this.ledger.clock.nowUs();
    const key = isHashed ? policy.keys.fromOperator(given) : policy.keys.fromCaller(given);
    const terms = policy.rules.limits.of(key, plan, nowUs);
    const tokens = policy.costOf(cost);
    for (let call = 0; call < calls; call++)
      policy.meter.reject(key, terms, reason, tokens, 0, nowUs);
  }

  /** Charges and counts them once, however often they are sent. */
  async chargeAdmissions(
    { id, limits, hashed = [], calls, tokens, agoMs }: OutageAdmissions,
    { actor, service }: Caller,
  ): Promise<void> {
    for (const { policy } of limits) assertMayUsePolicy(actor, policy);
    this.ledger.requireStore();
    const instance = this.instances.of(service);
    const { clock } = this.ledger;
    const requests = requestsOf(instance, limits, hashed);
    const bill = billOfPastCall(requests, instance.engine.policies, clock.nowUs());
    const sinceUs = clock.nowUs() - toMicroseconds(agoMs);
    const row = { id: `outage/${id}`, expiresAt: new Date(Date.now() + RECEIPT_LIFETIME_MS) };
    const before = await this.settlements.swap(row, (settlement, adjustments) => {
      if (settlement === null) adjustments.addOutage(bill, tokens, sinceUs);
      return tokens;
    });
    if (before === null) countOutageAdmissions(bill, calls, tokens, clock.nowUs());
  }
}
