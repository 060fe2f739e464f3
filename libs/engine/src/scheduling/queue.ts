/** A call, as far as a queue knows it. */
export interface Waiter {
  /** Its rank by arrival, which it keeps in every queue. */
  readonly order: number;
  /** When it is next due to be looked at. */
  readonly wakeAtUs: number;
  wake(): void;
}

export interface Place {
  readonly waiter: Waiter;
  readonly tokens: number;
  readonly queue: Queue;
  /** The queue's `reserved` when the waiter joined. */
  readonly reservedBefore: number;
  ahead: Place | undefined;
  behind: Place | undefined;
}

/** The calls that wait for one key's tokens. Who goes before whom is decided here alone. */
export class Queue {
  first: Place | undefined = undefined;
  length = 0;
  /** Tokens that reservations have charged since the queue formed. They come after those in it then. */
  reserved = 0;
  private last: Place | undefined = undefined;
  private tokens = 0;

  /** Has the first call looked at again, since something has changed in its favour or against it. */
  wake(): void {
    this.first?.waiter.wake();
  }

  /** The tokens due to calls that go before this one; `undefined` if there are no such calls. */
  tokensAhead(waiter: Waiter): number | undefined {
    if (!this.first || !goesBefore(this.first.waiter, waiter)) return undefined;
    if (goesBefore(this.last!.waiter, waiter)) return this.tokens;
    let tokens = 0;
    for (let place = this.first; goesBefore(place.waiter, waiter); place = place.behind!) {
      tokens += place.tokens;
    }
    return tokens;
  }

  join(waiter: Waiter, tokens: number): Place {
    let ahead = this.last;
    while (ahead && goesBefore(waiter, ahead.waiter)) ahead = ahead.ahead;
    const behind = ahead ? ahead.behind : this.first;
    const place = { waiter, tokens, queue: this, reservedBefore: this.reserved, ahead, behind };
    this.link(ahead, place);
    this.link(place, behind);
    this.length++;
    this.tokens += tokens;
    return place;
  }

  leave(place: Place): void {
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

function goesBefore(one: Waiter, other: Waiter): boolean {
  return one.order < other.order;
}
