import { accruedIn, compileLimit, toMicroseconds } from '@spillway/bucket';
import { leastCapacityForAllowance, resolveTerms, type Policy } from '@spillway/contracts';
import { formatCount, formatDuration, plural } from '../../ui/format';

const ASSUMED_ROUND_TRIP_MS = 2;
/** Escrow lets at most one capacity through per round trip, and needs slack to top up in time. */
const ROUND_TRIPS_OF_REFILL = 20;
const QUOTA_ADVICE =
  'A quota gives no allowances, whatever its capacity: a key asks the server first, and only busy keys are decided in process.';
const SLOT_ADVICE =
  'Calls at once are capped across the fleet, so each call asks the server for a slot, whatever the capacity.';

export interface FleetShape {
  instances: number;
  /** Null until instances have measured it. */
  roundTripMs: number | null;
}

export interface LeaseAdvice {
  tone: 'warn' | 'neutral';
  message: string;
}

/** Where the policy's own limit, or a plan's, is outside the range in which leases work well. */
export function leaseAdvice(policy: Policy, { instances, roundTripMs }: FleetShape): LeaseAdvice[] {
  if (policy.scope !== 'fleet' || policy.mode === 'off') return [];
  const asksForSlots = policy.maxConcurrent !== undefined && policy.concurrencyScope !== 'instance';
  const onSlots: LeaseAdvice[] = asksForSlots ? [{ tone: 'neutral', message: SLOT_ADVICE }] : [];
  if (policy.resets) return asksForSlots ? onSlots : [{ tone: 'neutral', message: QUOTA_ADVICE }];
  const tripMs = roundTripMs ?? ASSUMED_ROUND_TRIP_MS;
  const trip = `${roundTripMs === null ? 'an assumed' : 'the measured'} round trip of ${formatDuration(tripMs)}`;
  const splittable = leastCapacityForAllowance(instances);
  const unlessParent = policy.parent ? ', unless a parent makes them ask' : '';

  const onLimits = [undefined, ...Object.keys(policy.plans)].flatMap((plan): LeaseAdvice[] => {
    const terms = resolveTerms(policy, undefined, plan);
    const subject = plan === undefined ? 'The capacity' : `The capacity of plan ${plan}`;
    const needed = accruedIn(compileLimit(terms), toMicroseconds(ROUND_TRIPS_OF_REFILL * tripMs));
    if (terms.capacity === 0) return [];
    if (terms.capacity < needed) {
      const message = `${subject} is too small for its rate: at most one capacity passes per round trip to the server, so callers inside the rate may be rejected. With ${trip}, make it at least ${formatCount(needed)}, or limit each instance on its own.`;
      return [{ tone: 'warn', message }];
    }
    if (asksForSlots || terms.capacity >= splittable) return [];
    const message = `${subject} is below ${formatCount(splittable)}, too small to split over ${plural(instances, 'instance')}. The limit stays exact, but calls will each ask the server. From ${formatCount(splittable)} on, they are decided in process${unlessParent}.`;
    return [{ tone: 'neutral', message }];
  });
  return [...onLimits, ...onSlots];
}
