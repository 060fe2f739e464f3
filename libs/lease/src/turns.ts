// The order in which waiting calls are served: in one process's queue, in the ledger's line for
// tokens, and in the line for slots. A higher priority goes first. Within a priority, the tenant that
// has been served the fewest tokens goes first, and among equals the call that came first.
import { PRIORITIES, type Priority, type TrafficClass, type Turns } from '@spillway/contracts';

/** A line remembers this many tenants. The others count as level with its floor. */
export const MAX_TENANTS = 200;

export interface QueueOrder {
  /** 0 is the highest priority. */
  readonly rank: number;
  readonly served: number;
  readonly order: number;
}

export function rankOf(priority: Priority = 'normal'): number {
  return PRIORITIES.indexOf(priority);
}

export function compareTurns(one: QueueOrder, other: QueueOrder): number {
  if (one.rank !== other.rank) return one.rank - other.rank;
  if (one.served !== other.served) return one.served < other.served ? -1 : 1;
  return one.order - other.order;
}

/**
 * No tenant counts as served less than the floor, so being away earns no credit. The floor keeps up
 * with the least served of those that wait. It also rises a little with each call, or a stream of
 * new tenants could stay ahead of the old ones for ever.
 */
export function nextFloor(
  floor: number,
  leastServed: number,
  tokens: number,
  tenants: number,
): number {
  return Math.max(floor + tokens / (tenants + 1), leastServed);
}

/**
 * A call's estimate has raised the floor, so its settling moves the floor too. Otherwise estimates that
 * are too high would lift it past every tenant. `served` is the tenant's count after the settling.
 */
export function floorAfterSettling(
  floor: number,
  served: number,
  tokens: number,
  tenants: number,
): number {
  return Math.min(floor + tokens / (tenants + 1), served);
}

/** A tenant's name in `Turns`. */
export function turnName({ priority, tenant = '' }: TrafficClass): string {
  return `${rankOf(priority)}:${tenant}`;
}

export function servedTo(turns: Turns | undefined, trafficClass: TrafficClass): number {
  return turns?.served[turnName(trafficClass)] ?? turns?.floors[rankOf(trafficClass.priority)] ?? 0;
}

/** Sorts a line that is in order of arrival. */
export function inTurn<Place extends TrafficClass>(line: readonly Place[], turns?: Turns): Place[] {
  return line
    .map((place, order) => ({
      place,
      rank: rankOf(place.priority),
      served: servedTo(turns, place),
      order,
    }))
    .sort(compareTurns)
    .map(({ place }) => place);
}

/**
 * The counts after `tokens` have gone to one call while `others` wait. The floor stays `slack` behind
 * them, for tenants that wait too but are not in this line at the moment.
 */
export function afterServing(
  turns: Turns | undefined,
  call: TrafficClass,
  tokens: number,
  others: readonly TrafficClass[],
  slack = 0,
): Turns | undefined {
  // Where nobody names a tenant there is nothing to share.
  if (!turns && [call, ...others].every(({ tenant }) => !tenant)) return undefined;
  const rank = rankOf(call.priority);
  const before = servedTo(turns, call);
  const leastServed = others
    .filter(({ priority }) => rankOf(priority) === rank)
    .reduce((least, other) => Math.min(least, servedTo(turns, other)), before);
  const served = { ...turns?.served, [turnName(call)]: before + tokens };
  const floors = turns?.floors.slice() ?? PRIORITIES.map(() => 0);
  floors[rank] = nextFloor(floors[rank]!, leastServed - slack, tokens, tenantsOf(served, rank));
  return pruned({ floors, served });
}

/** The counts after calls have been charged more or, if negative, refunded. `settled` is by `turnName`. */
export function afterSettling(turns: Turns, settled: Readonly<Record<string, number>>): Turns {
  const floors = turns.floors.slice();
  const served = { ...turns.served };
  for (const [name, tokens] of Object.entries(settled)) {
    const rank = parseInt(name);
    const floor = floors[rank];
    if (floor === undefined) continue;
    served[name] = (served[name] ?? floor) + tokens;
    floors[rank] = floorAfterSettling(floor, served[name], tokens, tenantsOf(served, rank));
  }
  return pruned({ floors, served });
}

function tenantsOf(served: Turns['served'], rank: number): number {
  return Object.keys(served).filter((name) => parseInt(name) === rank).length;
}

function pruned({ floors, served }: Turns): Turns {
  const kept = Object.entries(served)
    .filter(([name, tokens]) => tokens >= floors[parseInt(name)]!)
    .sort(([, one], [, other]) => other - one);
  return { floors, served: Object.fromEntries(kept.slice(0, MAX_TENANTS)) };
}
