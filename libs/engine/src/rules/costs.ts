import { MAX_TOKENS, type Policy } from '@spillway/contracts';
import { InvalidCall, quoted } from './invalid-call';

/**
 * The whole tokens that a call's `cost` stands for. A name that an operator has removed keeps the
 * weight that the code `declared`, since the code still uses it.
 */
export function tokensOf(cost: unknown, policy: Policy, declared: Policy | undefined): number {
  if (typeof cost === 'number' && cost >= 0) return wholeTokens(cost);
  return namedCost(cost, policy, declared);
}

/** What floating point adds, as in 0.07 × 100 = 7.000000000000001, is not part of a cost. */
export function wholeTokens(given: number): number {
  // Any cost above the largest capacity is as good as another.
  const cost = Math.min(given, MAX_TOKENS + 1);
  const whole = Math.floor(cost);
  return cost - whole > Math.min(whole * 1e-12, 1e-3) ? whole + 1 : whole;
}

function namedCost(name: unknown, policy: Policy, declared: Policy | undefined): number {
  if (typeof name === 'string') {
    if (Object.hasOwn(policy.costs, name)) return policy.costs[name]!;
    if (declared && Object.hasOwn(declared.costs, name)) return declared.costs[name]!;
  }
  throw new InvalidCall(
    'cost',
    `a cost must be a number from 0 up or one of the costs of policy "${policy.name}", ` +
      `not ${quoted(name)}`,
  );
}
