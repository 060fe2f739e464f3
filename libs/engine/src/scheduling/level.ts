import type { Priority, Turns } from '@spillway/contracts';
import {
  compareTurns,
  floorAfterSettling,
  nextFloor,
  rankOf,
  servedTo,
} from '@spillway/lease/turns';
import { TenantQueue, type Place, type Waiter } from './tenant-queue';

/** An estimate of a wait looks at this many tenants at most, and so errs on the short side. */
const MAX_LANES_ESTIMATED = 64;

/** The calls of one priority in one queue: a queue for each tenant, served in turn. */
export class Level {
  length = 0;
  tokens = 0;
  private readonly rank: number;
  /** Those that hold calls, the next to be served first. */
  private readonly inTurn: TenantQueue[] = [];
  /** Also empty tenant queues, for as long as their tenants are ahead of the floor. */
  private readonly byTenant = new Map<string, TenantQueue>();
  private readonly front: TenantQueue;
  private floor = 0;
  private pruneAtSize = MAX_LANES_ESTIMATED;

  constructor(readonly priority: Priority) {
    this.rank = rankOf(priority);
    this.front = new TenantQueue(this.rank, -Infinity);
  }

  get first(): Place | undefined {
    return this.inTurn[0]?.first;
  }

  /** The tokens that go out before this call's, at the least; `undefined` if it is the next. */
  tokensAhead(waiter: Waiter): number | undefined {
    const own = this.find(waiter);
    let tokens = own?.tokensAhead(waiter);
    const start = own?.first || own === this.front ? own.served : this.startOf(own);
    const turn = { rank: this.rank, served: start + (tokens ?? 0), order: waiter.order };
    for (const tenantQueue of this.inTurn.slice(0, MAX_LANES_ESTIMATED)) {
      if (tenantQueue === own) continue;
      if (compareTurns(tenantQueue, turn) > 0) break;
      const untilLevel = Math.ceil(turn.served - tenantQueue.served) || 0;
      const due =
        tenantQueue === this.front
          ? tenantQueue.tokens
          : Math.max(untilLevel, tenantQueue.first!.tokens);
      tokens = (tokens ?? 0) + Math.min(tenantQueue.tokens, due);
    }
    return tokens;
  }

  join(waiter: Waiter, tokens: number, reservedBefore: number): Place {
    const tenantQueue = waiter.hasHadTurn ? this.front : this.tenantQueueOf(waiter.tenant);
    if (!tenantQueue.first && tenantQueue !== this.front)
      tenantQueue.served = this.startOf(tenantQueue);
    this.length++;
    this.tokens += tokens;
    return this.reorder(tenantQueue, () => tenantQueue.add(waiter, tokens, reservedBefore));
  }

  leave(place: Place): void {
    this.length--;
    this.tokens -= place.tokens;
    this.reorder(place.tenantQueue, () => place.tenantQueue.remove(place));
  }

  /** Counts tokens that a tenant has had, or if negative has given back. */
  noteServed(tenant: string, tokens: number): void {
    const tenantQueue = this.tenantQueueOf(tenant);
    const tenants = Math.max(1, this.inTurn.length);
    this.floor =
      tokens > 0
        ? nextFloor(this.floor, this.startOf(undefined), tokens, tenants)
        : floorAfterSettling(this.floor, tenantQueue.served + tokens, tokens, tenants);
    this.reorder(tenantQueue, () => (tenantQueue.served += tokens));
  }

  /** Takes over the fleet's counts, which include what other instances have served. */
  adopt(turns: Turns): void {
    const { priority } = this;
    this.floor = turns.floors[this.rank] ?? 0;
    for (const [tenant, tenantQueue] of this.byTenant)
      tenantQueue.served = servedTo(turns, { priority, tenant });
    this.inTurn.sort(compareTurns);
  }

  /** The newest call of the tenant that has the most, if that is more than `atLeast`. */
  lastOfLongest(atLeast: number): Place | undefined {
    const mostPossible = this.length - this.inTurn.length + 1;
    if (mostPossible <= atLeast) return undefined;
    let longest: TenantQueue | undefined;
    for (let at = this.inTurn.length - 1; at >= 0 && longest?.length !== mostPossible; at--) {
      if (this.inTurn[at]!.length > (longest?.length ?? atLeast)) longest = this.inTurn[at];
    }
    return longest?.last;
  }

  /** Up to `most` places that are soon to be served: the tenant queues' first, then their second, and so on. */
  nextFew(most: number): Place[] {
    const places = this.inTurn.slice(0, most).map((tenantQueue) => tenantQueue.first!);
    for (let at = 0; at < places.length && places.length < most; at++) {
      const { behind } = places[at]!;
      if (behind) places.push(behind);
    }
    return places;
  }

  callsOf(tenant: string): number {
    return this.byTenant.get(tenant)?.length ?? 0;
  }

  private find(waiter: Waiter): TenantQueue | undefined {
    return waiter.hasHadTurn ? this.front : this.byTenant.get(waiter.tenant);
  }

  /** A tenant that begins to wait never starts ahead of the one whose turn it is. */
  private startOf(tenantQueue: TenantQueue | undefined): number {
    const next = this.inTurn[this.inTurn[0] === this.front ? 1 : 0];
    return Math.max(this.floor, next?.served ?? 0, tenantQueue?.served ?? 0);
  }

  private tenantQueueOf(tenant: string): TenantQueue {
    const { byTenant } = this;
    let tenantQueue = byTenant.get(tenant);
    if (tenantQueue) return tenantQueue;
    if (byTenant.size >= this.pruneAtSize) {
      for (const [name, { first, served }] of byTenant) {
        if (!first && served <= this.floor) byTenant.delete(name);
      }
      this.pruneAtSize = MAX_LANES_ESTIMATED + 2 * byTenant.size;
    }
    byTenant.set(tenant, (tenantQueue = new TenantQueue(this.rank, this.startOf(undefined))));
    return tenantQueue;
  }

  private reorder<Result>(tenantQueue: TenantQueue, change: () => Result): Result {
    if (tenantQueue.first) this.inTurn.splice(this.positionOf(tenantQueue), 1);
    const result = change();
    if (tenantQueue.first) this.inTurn.splice(this.positionOf(tenantQueue), 0, tenantQueue);
    return result;
  }

  private positionOf(tenantQueue: TenantQueue): number {
    let low = 0;
    for (let high = this.inTurn.length; low < high;) {
      const middle = (low + high) >> 1;
      if (compareTurns(this.inTurn[middle]!, tenantQueue) < 0) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
