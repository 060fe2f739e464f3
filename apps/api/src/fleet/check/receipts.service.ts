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
import { assertMayUsePolicy, type Actor } from '../../access';
import { Ledger } from '../ledger/ledger';
import { ServerSlots } from '../slots/server-slots';
import { asProblem, CheckService } from './check.service';
import { ReceiptSigner, type Receipt } from './receipt-signer';
import { SettlementsStore, type Settlement } from './settlements.store';

/** What a caller of /check can do after its admission, as with a decision of the SDK. */
@Injectable()
export class ReceiptsService {
  constructor(
    private readonly checks: CheckService,
    private readonly signer: ReceiptSigner,
    private readonly settlements: SettlementsStore,
    private readonly ledger: Ledger,
    private readonly slots: ServerSlots,
  ) {}

  async settle({ receipt: text, cost: given, policy }: CheckSettle, actor: Actor): Promise<void> {
    const receipt = this.open(text, actor);
    // Any policy rounds a number alike. If the call's have all been deleted, nothing is owed.
    const cost = this.billOf(receipt, undefined).claims[0]?.policy.costOf(given);
    if (cost === undefined) return;
    const before = await this.settlements.swap(receipt, (settlement) => {
      if (settlement === 'cancelled') return settlement;
      const bill = this.billOf(receipt, settlement);
      const meant = asProblem(() => chargesMeant(bill, cost, policy));
      return bill.charges.map((charge) => (meant.includes(charge) ? cost : charge.cost));
    });
    if (before === 'cancelled') return;
    settle(this.billOf(receipt, before), cost, policy, this.ledger.clock.nowUs());
  }

  async release(text: string, actor: Actor): Promise<void> {
    await this.releaseSlots(this.open(text, actor));
  }

  async cancel(text: string, actor: Actor): Promise<void> {
    const receipt = this.open(text, actor);
    const before = await this.settlements.swap(receipt, () => 'cancelled');
    if (before !== 'cancelled') cancel(this.billOf(receipt, before), this.ledger.clock.nowUs());
    await this.releaseSlots(receipt);
  }

  private open(text: string, actor: Actor): Receipt {
    const receipt = this.signer.read(text);
    for (const policy of policiesNamedIn(receipt.bill)) assertMayUsePolicy(actor, policy);
    this.ledger.requireStore();
    return receipt;
  }

  private billOf({ bill }: Receipt, costs: Exclude<Settlement, 'cancelled'>): Bill {
    return billFrom(bill, costs, this.checks.policies, this.ledger.clock.nowUs());
  }

  private async releaseSlots({ replicaId, bill }: Receipt): Promise<void> {
    const slots = slotsIn(bill);
    if (slots.length > 0) await this.slots.release(replicaId, slots);
  }
}
