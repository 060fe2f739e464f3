import { Injectable } from '@nestjs/common';
import type { CheckSettle } from '@spillway/contracts';
import {
  billFrom,
  cancel,
  chargesMeant,
  policiesNamedIn,
  settle,
  slotsIn,
  type Bill,
} from '@spillway/engine';
import { assertMayUsePolicy } from '../../access';
import { PolicyCatalog } from '../../policies';
import { Ledger } from '../ledger/ledger';
import { ServerSlots } from '../slots/server-slots';
import type { Caller } from './caller';
import { asProblem } from './check.service';
import { HostedInstances } from './hosted-instances';
import { ReceiptSigner, type Receipt } from './receipt-signer';
import { Settlements } from './settlements';

/** What a caller of /check can do after its admission, as with a decision of the SDK. */
@Injectable()
export class ReceiptsService {
  constructor(
    private readonly instances: HostedInstances,
    private readonly signer: ReceiptSigner,
    private readonly settlements: Settlements,
    private readonly catalog: PolicyCatalog,
    private readonly ledger: Ledger,
    private readonly slots: ServerSlots,
  ) {}

  async settle({ receipt: text, cost: given, policy }: CheckSettle, caller: Caller): Promise<void> {
    const receipt = await this.open(text, caller);
    const admitted = this.billOf(receipt, null, caller);
    // Any policy rounds a number alike. If the call's have all been deleted, nothing is owed.
    const cost = admitted.claims[0]?.policy.costOf(given);
    if (cost === undefined) return;
    const meant = asProblem(() => chargesMeant(admitted, cost, policy));
    const isMeant = admitted.charges.map((charge) => meant.includes(charge));
    const before = await this.settlements.swap(receipt, (settlement, adjustments) => {
      if (settlement === 'cancelled') return settlement;
      const former = settlement ?? costsOf(admitted);
      const costs = former.map((each, at) => (isMeant[at] ? cost : each));
      const differences = costs.map((each, at) => each - former[at]!);
      adjustments.add(admitted, differences);
      return costs;
    });
    if (before === 'cancelled') return;
    settle(this.billOf(receipt, before, caller), cost, policy, this.ledger.clock.nowUs());
  }

  async release(text: string, caller: Caller): Promise<void> {
    await this.releaseSlots(await this.open(text, caller));
  }

  async cancel(text: string, caller: Caller): Promise<void> {
    const receipt = await this.open(text, caller);
    // The refund needs the database, and the slots must not wait for that.
    await Promise.all([this.refund(receipt, caller), this.releaseSlots(receipt)]);
  }

  private async refund(receipt: Receipt, caller: Caller): Promise<void> {
    const admitted = this.billOf(receipt, null, caller);
    const before = await this.settlements.swap(receipt, (settlement, adjustments) => {
      if (settlement === 'cancelled') return settlement;
      const refunds = (settlement ?? costsOf(admitted)).map((cost) => -cost);
      adjustments.add(admitted, refunds);
      return 'cancelled';
    });
    if (before !== 'cancelled')
      cancel(this.billOf(receipt, before, caller), this.ledger.clock.nowUs());
  }

  private async open(text: string, { actor }: Caller): Promise<Receipt> {
    const receipt = this.signer.read(text);
    const policies = policiesNamedIn(receipt.bill);
    for (const policy of policies) assertMayUsePolicy(actor, policy);
    this.ledger.requireStore();
    // Another replica may have given the receipt for a policy that is new to this one.
    if (policies.some((policy) => !this.catalog.state.get(policy))) await this.catalog.fresh();
    return receipt;
  }

  private billOf({ bill }: Receipt, costs: number[] | null, { service }: Caller): Bill {
    const { policies } = this.instances.of(service).engine;
    return billFrom(bill, costs ?? undefined, policies, this.ledger.clock.nowUs());
  }

  private async releaseSlots({ replicaId, bill }: Receipt): Promise<void> {
    const slots = slotsIn(bill);
    if (slots.length > 0) await this.slots.release(replicaId, slots);
  }
}

function costsOf({ charges }: Bill): number[] {
  return charges.map(({ cost }) => cost);
}
