import { PRIORITIES, type Priority, type TrafficClass, type Turns } from '@spillway/contracts';
import { rankOf } from '@spillway/lease/turns';
import type { Place, Waiter } from './tenant-queue';
import { Level } from './level';
import { WaitCauses } from './wait-causes';

export interface BucketName {
  readonly policy: { readonly name: string };
  readonly key: string;
}

export function isSameBucket(one: BucketName, other: BucketName): boolean {
  return one.policy === other.policy && one.key === other.key;
}

/** The calls that wait for one key's tokens or slots. Only the first may go, so none is starved. */
export class Queue {
  length = 0;
  /** Those of them that have not had their turn in any queue. */
  awaitingTurn = 0;
  tokens = 0;
  /** Tokens that reservations have charged since the queue formed. They come after those in it then. */
  reserved = 0;
  readonly causes: WaitCauses;
  /** The buckets that every call has needed since the queue formed. */
  private sharedBuckets: readonly BucketName[] | undefined = undefined;
  /** Calls that have gone on to wait for another limit since one last had to wait for this one. */
  detours = 0;
  /** By rank, each made when it is first needed. */
  private readonly levels: (Level | undefined)[] = PRIORITIES.map(() => undefined);

  constructor(policy: string, nowUs: number) {
    this.causes = new WaitCauses({ policy, cause: 'tokens' }, nowUs);
  }

  get first(): Place | undefined {
    return this.levels.find((level) => level?.first)?.first;
  }

  /** Has the first call looked at again, since something has changed in its favour or against it. */
  wake(): void {
    this.first?.waiter.wake();
  }

  /** The tokens due to calls that go before this one; `undefined` if there are no such calls. */
  tokensAhead(waiter: Waiter): number | undefined {
    const rank = rankOf(waiter.priority);
    let tokens = this.levels[rank]?.tokensAhead(waiter);
    for (const higher of this.levels.slice(0, rank)) {
      if (higher?.first) tokens = (tokens ?? 0) + higher.tokens;
    }
    return tokens;
  }

  /** About the first `most` places. */
  nextFew(most: number): Place[] {
    let places: Place[] = [];
    for (const level of this.levels)
      places = places.concat(level?.nextFew(most - places.length) ?? []);
    return places;
  }

  allNeed(bucket: BucketName): boolean {
    return this.sharedBuckets!.some((each) => isSameBucket(each, bucket));
  }

  /** Tells it the buckets of a call that is about to join. */
  noteNeeds(buckets: readonly BucketName[]): void {
    const before = this.sharedBuckets ?? buckets;
    this.sharedBuckets = before.filter((one) => buckets.some((each) => isSameBucket(each, one)));
    // The first call may be waiting for a bucket that the new one does not need.
    if (this.sharedBuckets.length < before.length) this.wake();
  }

  join(waiter: Waiter, tokens: number): Place {
    this.length++;
    if (!waiter.hasHadTurn) this.awaitingTurn++;
    this.tokens += tokens;
    return this.levelOf(waiter.priority).join(waiter, tokens, this.reserved);
  }

  leave(place: Place): void {
    this.length--;
    if (!place.waiter.hasHadTurn) this.awaitingTurn--;
    this.tokens -= place.tokens;
    this.wakingNewFirst(() => this.levelOf(place.waiter.priority).leave(place));
  }

  noteServed({ priority = 'normal', tenant = '' }: TrafficClass, tokens: number): void {
    this.wakingNewFirst(() => this.levelOf(priority).noteServed(tenant, tokens));
  }

  adopt(turns: Turns): void {
    this.wakingNewFirst(() => this.levels.forEach((level) => level?.adopt(turns)));
  }

  /**
   * Whose place a newcomer takes in a full queue: a call of the lowest priority, from the tenant
   * that has the most. Within its own priority, only from one that would still have as many as its own.
   */
  placeToShed({ priority, tenant }: Waiter): Place | undefined {
    const lowest = this.levels.findLast((level) => level?.first);
    if (!lowest || rankOf(lowest.priority) < rankOf(priority)) return undefined;
    return lowest.lastOfLongest(lowest.priority === priority ? lowest.callsOf(tenant) + 1 : 0);
  }

  private levelOf(priority: Priority): Level {
    return (this.levels[rankOf(priority)] ??= new Level(priority));
  }

  private wakingNewFirst(change: () => void): void {
    const before = this.first;
    change();
    if (this.first !== before) this.wake();
  }
}
