import type { LimitEffect, LimitPhase, LimitSchedule } from './http/policies';
import { limitInBrief, perMsOf, plural, type LimitFields } from './limit-words';
import { UNTIL_LIFTED } from './policy';

/** Whether two limits refill equally fast, however each is stated. */
export function sameRate(a: LimitFields, b: LimitFields): boolean {
  const crossed = (one: LimitFields, other: LimitFields): bigint =>
    BigInt(one.refill ?? 0) * BigInt(perMsOf(other));
  return a.resets === b.resets && crossed(a, b) === crossed(b, a);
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

function phaseInWords({ limit, plan, until }: LimitPhase): string {
  const end = until === UNTIL_LIFTED ? 'lifted' : until?.replace(/\.\d+Z$/, 'Z');
  return `${limitInBrief(limit)}${plan ? ` (plan ${plan})` : ''}${end ? ` until ${end}` : ''}`;
}

/** "Blocked until lifted, then 20/s, burst 40". */
export function scheduleInWords(schedule: LimitSchedule | null): string {
  if (!schedule) return 'no policy';
  const phases = schedule.phases.map(phaseInWords).join(', then ');
  return schedule.mode === 'enforce' ? phases : `${phases} (${schedule.mode}: not enforced)`;
}
