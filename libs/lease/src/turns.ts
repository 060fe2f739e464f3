// The order in which waiting calls are served: in one process's queue, in the ledger's line for
// tokens, and in the line for slots. A higher priority goes first. Within a priority, the tenant that
// has been served the fewest tokens goes first, and among equals the call that came first.
import { PRIORITIES, type Priority, type Standing, type Turns } from '@spillway/contracts';

/** A line remembers this many tenants. The others count as level with its floor. */
const MOST_TENANTS = 200;

export interface Turn {
  /** 0 is the highest priority. */
  readonly rank: number;
  readonly served: number;
  readonly order: number;
}

export function rankOf(priority: Priority = 'normal'): number {
  return PRIORITIES.indexOf(priority);
}

export function compareTurns(one: Turn, other: Turn): number {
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

export function servedTo(turns: Turns | undefined, { priority, tenant = '' }: Standing): number {
  const rank = rankOf(priority);
  return turns?.served[`${rank}:${tenant}`] ?? turns?.floors[rank] ?? 0;
}

/** Sorts a line that is in order of arrival. */
export function inTurn<Place extends Standing>(line: readonly Place[], turns?: Turns): Place[] {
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
  call: Standing,
  tokens: number,
  others: readonly Standing[],
  slack = 0,
): Turns | undefined {
  // Where nobody names a tenant there is nothing to share.
  if (!turns && [call, ...others].every(({ tenant }) => !tenant)) return undefined;
  const rank = rankOf(call.priority);
  const before = servedTo(turns, call);
  const leastServed = others
    .filter(({ priority }) => rankOf(priority) === rank)
    .reduce((least, other) => Math.min(least, servedTo(turns, other)), before);
  const all = Object.entries({
    ...turns?.served,
    [`${rank}:${call.tenant ?? ''}`]: before + tokens,
  });
  const floors = turns?.floors.slice() ?? PRIORITIES.map(() => 0);
  const tenants = all.filter(([name]) => name.startsWith(`${rank}:`)).length;
  floors[rank] = nextFloor(floors[rank]!, leastServed - slack, tokens, tenants);
  const aboveFloor = all
    .filter(([name, served]) => served > floors[parseInt(name)]!)
    .sort(([, one], [, other]) => other - one);
  return { floors, served: Object.fromEntries(aboveFloor.slice(0, MOST_TENANTS)) };
}
