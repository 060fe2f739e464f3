import { durationMs } from '../duration';
import type { PartialLimit, Policy } from './policy';
import { planOf } from './resolver';

/** Whether a policy's rate is now stated for another period, as when 660 per 1m becomes 11 per 1s. */
export function changesPeriod(before: Policy, after: Policy): boolean {
  return !before.resets && !after.resets && durationMs(before.per) !== durationMs(after.per);
}

/**
 * A plan or override that has only one of `refill` and `per` takes the other from its policy, so a
 * new period would change its rate. This writes the missing half out, as the policy had it.
 */
export function keepingRate<Own extends PartialLimit>(
  before: Policy,
  after: Policy,
  own: Own,
): Own {
  if ((own.refill === undefined) === (own.per === undefined)) return own;
  if (!changesPeriod(before, after)) return own;
  return { ...own, refill: own.refill ?? before.refill, per: own.per ?? before.per };
}

/** `after`, with the rate kept of each plan whose own `refill` and `per` were left alone. */
export function withRatesKept(before: Policy, after: Policy): Policy {
  const plans = Object.entries(after.plans).map(([name, plan]) => {
    const earlier = planOf(before, name);
    const isLeftAlone = earlier && earlier.refill === plan.refill && earlier.per === plan.per;
    return [name, isLeftAlone ? keepingRate(before, after, plan) : plan] as const;
  });
  return { ...after, plans: Object.fromEntries(plans) };
}
