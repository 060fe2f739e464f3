import { Injectable } from '@nestjs/common';
import { SlotHolder, later } from '@spillway/lease/slots';
import { Identity, Problem } from '../../platform';
import { SlotLedger } from './slot-ledger';

const TIMEOUT_MS = 250;

/** This server as one more holder of the fleet's slots, for the callers of /check. */
@Injectable()
export class ServerSlots {
  readonly holder: SlotHolder;

  constructor(
    private readonly ledger: SlotLedger,
    private readonly identity: Identity,
  ) {
    this.holder = new SlotHolder({
      timeoutMs: TIMEOUT_MS,
      send: ({ asks }) => void ledger.submit(identity.replicaId, asks),
      later,
    });
    ledger.listen(identity.replicaId, (answers) => this.holder.receive(answers));
    this.holder.connected();
  }

  /** Frees slots that the replica `replicaId` took. It is safe to repeat. */
  async release(
    replicaId: string,
    slots: readonly { policy: string; key: string; id: number }[],
  ): Promise<void> {
    if (replicaId === this.identity.replicaId) for (const { id } of slots) this.holder.forget(id);
    const asks = slots.map((slot) => ({ op: 'release' as const, ...slot }));
    if (await this.ledger.submit(replicaId, asks)) return;
    throw new Problem(503, 'The slot cannot be released just now', {
      headers: { 'retry-after': '1' },
    });
  }
}
