import type { LimitEffect, LimitPhase, LimitSchedule } from './http/policies';
import {
  formatCount,
  limitInBrief,
  perMsOf,
  quotaPeriodInWords,
  plural,
  type LimitFields,
} from './limit-words';
import { UNTIL_LIFTED } from './policy';

const sameCalendar = (a: LimitFields, b: LimitFields): boolean =>
  (a.timeZone ?? 'UTC') === (b.timeZone ?? 'UTC') && a.billingAnchor === b.billingAnchor;

/** Whether two limits refill equally fast, however each is stated. */
export function sameRate(a: LimitFields, b: LimitFields): boolean {
  const crossed = (one: LimitFields, other: LimitFields): bigint =>
    BigInt(one.refill ?? 0) * BigInt(perMsOf(other));
  return a.resets === b.resets && sameCalendar(a, b) && crossed(a, b) === crossed(b, a);
}

export function sameLimit(a: LimitFields, b: LimitFields): boolean {
  return a.capacity === b.capacity && (a.capacity === 0 || sameRate(a, b));
}

/** `"acme"`, `the plan "pro"`. */
export function subjectInWords({ subject, name, customerName, customers }: LimitEffect): string {
  const quoted = JSON.stringify(name);
  return {
    key: customerName ? `${quoted} (${customerName})` : quoted,
    prefix: `the prefix ${quoted}`,
    plan: `the plan ${quoted}${customers === undefined ? '' : ` (${plural(customers, 'customer')})`}`,
    policy: 'keys with no override or plan',
  }[subject];
}

/** In brief, but so that a change of zone or anchor shows. */
export function limitWithCalendar(limit: LimitFields): string {
  const isPlain = limit.capacity === 0 || sameCalendar(limit, { capacity: 0, perMs: 0 });
  return isPlain
    ? limitInBrief(limit)
    : `${formatCount(limit.capacity)} per ${quotaPeriodInWords(limit)}`;
}

function phaseInWords({ limit, plan, until }: LimitPhase, namesPlan: boolean): string {
  const end = until === UNTIL_LIFTED ? 'lifted' : until?.replace(/\.\d+Z$/, 'Z');
  return `${limitWithCalendar(limit)}${plan && namesPlan ? ` (plan ${plan})` : ''}${end ? ` until ${end}` : ''}`;
}

/** "Blocked until lifted, then 20/s, burst 40". */
export function scheduleInWords(schedule: LimitSchedule | null, namesPlans = true): string {
  if (!schedule) return 'no policy';
  const phases = schedule.phases.map((phase) => phaseInWords(phase, namesPlans)).join(', then ');
  return schedule.mode === 'enforce' ? phases : `${phases} (${schedule.mode}: not enforced)`;
}
