import { DAY } from '../storage/layout';
import { MAX_RETENTION_DAYS } from '../usage-settings';

/** A report may be dated this far from its receipt, ahead as well as behind. */
export const DATING_TOLERANCE_SECONDS = 5;

/**
 * The seconds to add to an instance's clock to get UTC. Each receipt gives an estimate, which is off
 * by the report's time in transit. Using each afresh would merge or swap neighbouring seconds, so
 * the one in use is kept for as long as new ones are near it.
 */
export function shiftFor(clockMs: number, receivedAtMs: number, inUse: number | undefined): number {
  const estimate = Math.round(receivedAtMs / 1000 - clockMs / 1000);
  return inUse !== undefined && Math.abs(estimate - inUse) <= DATING_TOLERANCE_SECONDS
    ? inUse
    : estimate;
}

/** What `shiftFor` rounds away: how long after a second of UTC the instance's own begins. */
export function phaseMsOf(clockMs: number, receivedAtMs: number): number {
  return receivedAtMs - clockMs - 1000 * shiftFor(clockMs, receivedAtMs, undefined);
}

/** No clock, however wrong, puts usage in the future or before anything can be kept. */
export function dateSecond(clockSecond: number, shift: number, receivedAtMs: number): number {
  const received = Math.ceil(receivedAtMs / 1000);
  const earliest = received - (MAX_RETENTION_DAYS + 2) * DAY;
  return Math.min(Math.max(clockSecond + shift, earliest), received + DATING_TOLERANCE_SECONDS);
}
