import type { Policy, TrafficClass, Turns } from '@spillway/contracts';

/** A call's request for one of the fleet's slots, and then the slot. */
export interface SlotTicket {
  readonly id: number;
  /** `asked` has no answer yet. `waiting` has a place in the fleet's line. */
  readonly state: 'asked' | 'waiting' | 'held' | 'refused' | 'released';
  /** `onOutage` gave the answer. */
  readonly inOutage: boolean;
  /** From the last answer: the slots that each tenant has had across the fleet. */
  readonly turns?: Turns | undefined;
  /** Frees the slot, or gives up the request. */
  release(): void;
}

export interface SlotRequest extends TrafficClass {
  readonly policy: string;
  readonly key: string;
  readonly willWait: boolean;
  /** The slot outlives this process, and ends by itself after this long. */
  readonly forMs: number | undefined;
  /** How many slots of the key this process may hold while the server is out of reach. */
  readonly outageLimit: number;
}

/** The slots that the server counts for all instances. */
export interface FleetSlots {
  /** `changed` is called when the ticket's state has, but never before this returns. */
  request(request: SlotRequest, changed: () => void): SlotTicket;
}

/** One policy's `maxConcurrent`, and the admissions of each key that this process has yet to release. */
export class Slots {
  /** Infinity while the policy sets none. Slots are still counted, so that a later limit starts out right. */
  limit = Infinity;
  /** Set while the limit is the fleet's. */
  fleet: FleetSlots | undefined = undefined;
  private readonly takenByKey = new Map<string, number>();

  /** If so, the fleet's are too. */
  areFull(key: string): boolean {
    return (this.takenByKey.get(key) ?? 0) >= this.limit;
  }

  /** Every instance gets at least one, so that none is shut out. */
  outageLimit(onOutage: Policy['onOutage'], instances: number): number {
    if (onOutage === 'share') return Math.ceil(this.limit / instances);
    return onOutage === 'allow' ? Infinity : 0;
  }

  take(key: string): void {
    this.takenByKey.set(key, (this.takenByKey.get(key) ?? 0) + 1);
  }

  release(key: string): void {
    const others = this.takenByKey.get(key)! - 1;
    if (others > 0) this.takenByKey.set(key, others);
    else this.takenByKey.delete(key);
  }
}
