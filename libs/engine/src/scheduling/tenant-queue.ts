import type { Priority } from '@spillway/contracts';
import type { QueueOrder } from '@spillway/lease/turns';

/** A call, as far as a queue knows it. */
export interface Waiter {
  readonly priority: Priority;
  readonly tenant: string;
  /** Its rank by arrival, which it keeps in every queue. */
  readonly order: number;
  /** It has had its turn in one queue, and goes before all of its priority there and in any other. */
  readonly hasHadTurn: boolean;
  /** It has asked the server for a slot. */
  readonly hasTicket: boolean;
  /** When it is next due to be looked at. */
  readonly wakeAtUs: number;
  wake(): void;
}

export interface Place {
  readonly waiter: Waiter;
  readonly tokens: number;
  readonly tenantQueue: TenantQueue;
  /** The queue's `reserved` when the waiter joined. */
  readonly reservedBefore: number;
  ahead: Place | undefined;
  behind: Place | undefined;
}

/** The calls of one tenant and priority in one queue, in order of arrival. */
export class TenantQueue implements QueueOrder {
  first: Place | undefined = undefined;
  last: Place | undefined = undefined;
  length = 0;
  tokens = 0;

  constructor(
    readonly rank: number,
    public served: number,
  ) {}

  get order(): number {
    return this.first!.waiter.order;
  }

  /** The tokens of the calls that came before this one; `undefined` if there are no such calls. */
  tokensAhead({ order }: Waiter): number | undefined {
    if (!this.first || this.order >= order) return undefined;
    if (this.last!.waiter.order < order) return this.tokens;
    let tokens = 0;
    for (let place = this.first; place.waiter.order < order; place = place.behind!) {
      tokens += place.tokens;
    }
    return tokens;
  }

  add(waiter: Waiter, tokens: number, reservedBefore: number): Place {
    let ahead = this.last;
    while (ahead && ahead.waiter.order > waiter.order) ahead = ahead.ahead;
    const behind = ahead ? ahead.behind : this.first;
    const place = { waiter, tokens, tenantQueue: this, reservedBefore, ahead, behind };
    this.link(ahead, place);
    this.link(place, behind);
    this.length++;
    this.tokens += tokens;
    return place;
  }

  remove(place: Place): void {
    this.link(place.ahead, place.behind);
    this.length--;
    this.tokens -= place.tokens;
  }

  private link(ahead: Place | undefined, behind: Place | undefined): void {
    if (ahead) ahead.behind = behind;
    else this.first = behind;
    if (behind) behind.ahead = ahead;
    else this.last = ahead;
  }
}
