import type { Priority, Turns } from '@spillway/contracts';
import {
  compareTurns,
  floorAfterSettling,
  nextFloor,
  rankOf,
  servedTo,
} from '@spillway/lease/turns';
import { Lane, type Place, type Waiter } from './lane';

/** An estimate of a wait looks at this many tenants at most, and so errs on the short side. */
const MAX_LANES_ESTIMATED = 64;

/** The calls of one priority in one queue: a lane for each tenant, and the lanes in turn. */
export class Level {
  length = 0;
  tokens = 0;
  private readonly rank: number;
  /** Those that hold calls, the next to be served first. */
  private readonly inTurn: Lane[] = [];
  /** Also empty lanes, for as long as their tenants are ahead of the floor. */
  private readonly byTenant = new Map<string, Lane>();
  private readonly front: Lane;
  private floor = 0;
  private pruneAtSize = MAX_LANES_ESTIMATED;

  constructor(readonly priority: Priority) {
    this.rank = rankOf(priority);
    this.front = new Lane(this.rank, -Infinity);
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
    for (const lane of this.inTurn.slice(0, MAX_LANES_ESTIMATED)) {
      if (lane === own) continue;
      if (compareTurns(lane, turn) > 0) break;
      const untilLevel = Math.ceil(turn.served - lane.served) || 0;
      const due = lane === this.front ? lane.tokens : Math.max(untilLevel, lane.first!.tokens);
      tokens = (tokens ?? 0) + Math.min(lane.tokens, due);
    }
    return tokens;
  }

  join(waiter: Waiter, tokens: number, reservedBefore: number): Place {
    const lane = waiter.hasHadTurn ? this.front : this.laneOf(waiter.tenant);
    if (!lane.first && lane !== this.front) lane.served = this.startOf(lane);
    this.length++;
    this.tokens += tokens;
    return this.reorder(lane, () => lane.add(waiter, tokens, reservedBefore));
  }

  leave(place: Place): void {
    this.length--;
    this.tokens -= place.tokens;
    this.reorder(place.lane, () => place.lane.remove(place));
  }

  /** Counts tokens that a tenant has had, or if negative has given back. */
  noteServed(tenant: string, tokens: number): void {
    const lane = this.laneOf(tenant);
    const tenants = Math.max(1, this.inTurn.length);
    this.floor =
      tokens > 0
        ? nextFloor(this.floor, this.startOf(undefined), tokens, tenants)
        : floorAfterSettling(this.floor, lane.served + tokens, tokens, tenants);
    this.reorder(lane, () => (lane.served += tokens));
  }

  /** Takes over the fleet's counts, which include what other instances have served. */
  adopt(turns: Turns): void {
    const { priority } = this;
    this.floor = turns.floors[this.rank] ?? 0;
    for (const [tenant, lane] of this.byTenant) lane.served = servedTo(turns, { priority, tenant });
    this.inTurn.sort(compareTurns);
  }

  /** The newest call of the tenant that has the most, if that is more than `atLeast`. */
  lastOfLongest(atLeast: number): Place | undefined {
    const mostPossible = this.length - this.inTurn.length + 1;
    if (mostPossible <= atLeast) return undefined;
    let longest: Lane | undefined;
    for (let at = this.inTurn.length - 1; at >= 0 && longest?.length !== mostPossible; at--) {
      if (this.inTurn[at]!.length > (longest?.length ?? atLeast)) longest = this.inTurn[at];
    }
    return longest?.last;
  }

  /** Up to `most` places that are soon to be served: the lanes' first, then their second, and so on. */
  nextFew(most: number): Place[] {
    const places = this.inTurn.slice(0, most).map((lane) => lane.first!);
    for (let at = 0; at < places.length && places.length < most; at++) {
      const { behind } = places[at]!;
      if (behind) places.push(behind);
    }
    return places;
  }

  callsOf(tenant: string): number {
    return this.byTenant.get(tenant)?.length ?? 0;
  }

  private find(waiter: Waiter): Lane | undefined {
    return waiter.hasHadTurn ? this.front : this.byTenant.get(waiter.tenant);
  }

  /** A tenant that begins to wait never starts ahead of the one whose turn it is. */
  private startOf(lane: Lane | undefined): number {
    const next = this.inTurn[this.inTurn[0] === this.front ? 1 : 0];
    return Math.max(this.floor, next?.served ?? 0, lane?.served ?? 0);
  }

  private laneOf(tenant: string): Lane {
    const { byTenant } = this;
    let lane = byTenant.get(tenant);
    if (lane) return lane;
    if (byTenant.size >= this.pruneAtSize) {
      for (const [name, { first, served }] of byTenant) {
        if (!first && served <= this.floor) byTenant.delete(name);
      }
      this.pruneAtSize = MAX_LANES_ESTIMATED + 2 * byTenant.size;
    }
    byTenant.set(tenant, (lane = new Lane(this.rank, this.startOf(undefined))));
    return lane;
  }

  private reorder<Result>(lane: Lane, change: () => Result): Result {
    if (lane.first) this.inTurn.splice(this.positionOf(lane), 1);
    const result = change();
    if (lane.first) this.inTurn.splice(this.positionOf(lane), 0, lane);
    return result;
  }

  private positionOf(lane: Lane): number {
    let low = 0;
    for (let high = this.inTurn.length; low < high;) {
      const middle = (low + high) >> 1;
      if (compareTurns(this.inTurn[middle]!, lane) < 0) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
