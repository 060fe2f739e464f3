import { planOf, resolveTerms, type Policy } from '@spillway/contracts';
import { compareText } from '../compare-text';
import type { PlanName } from './plan-replays.task';

/**
 * Every plan, smallest first. Comparisons of pairs can go round in a circle, so a plan's place is
 * the number of others that it exceeds.
 */
export function plansBySize(policies: Policy[]): PlanName[] {
  const plans = [null, ...new Set(policies.flatMap((policy) => Object.keys(policy.plans)))];
  const sized = plans.map((plan): SizedPlan => {
    const sizes = policies.map((policy) => sizeIn(policy, plan));
    const isIn = policies.map((policy) => plan === null || planOf(policy, plan) !== undefined);
    return { plan, sizes, isIn };
  });
  return sized
    .map((one) => ({ plan: one.plan, place: sized.filter((other) => exceeds(one, other)).length }))
    .sort((a, b) => a.place - b.place || compareText(a.plan ?? '', b.plan ?? ''))
    .map(({ plan }) => plan);
}

/** The lists have an entry for each policy. */
interface SizedPlan {
  plan: PlanName;
  sizes: number[];
  isIn: boolean[];
}

/** A policy that lacks one of two plans says little of which is larger, so it only settles a tie. */
function exceeds(a: SizedPlan, b: SizedPlan): boolean {
  let [inShared, inAll] = [0, 0];
  for (const [at, size] of a.sizes.entries()) {
    const lead = size - b.sizes[at]!;
    inAll += lead;
    if (a.isIn[at] && b.isIn[at]) inShared += lead;
  }
  return (inShared || inAll) > 0;
}

/** Logarithms weigh all policies alike, whatever their units. No refill is the slowest rate. */
function sizeIn(policy: Policy, plan: PlanName): number {
  const { capacity, refill, perMs } = resolveTerms(policy, undefined, plan ?? undefined);
  return Math.log1p(capacity) + Math.log(refill / perMs || Number.EPSILON);
}
