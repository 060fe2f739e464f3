import {
  rateLimitItem,
  rateLimitPolicyItem,
  resetEpochSeconds,
  retryAfterSeconds,
} from '@spillway/contracts';
import type { BucketTiming, Decision } from '../../types/decision';
import type { RequestCharge } from './charges';
import type { SetHeader } from './framework';

/** Tells the client of the limits in force that its request was charged to, each in its guard's style. */
export function setLimitHeaders<Response>(
  setHeader: SetHeader<Response>,
  response: Response,
  charges: readonly RequestCharge[],
): void {
  const tightestFirst = charges.length === 1 ? charges : tightestOfEachPolicy(charges);
  let limits = '';
  let policies = '';
  // Those fields can state only one limit.
  let hasLegacy = false;
  for (const { decision, handling } of tightestFirst) {
    const style = handling.headers ?? 'standard';
    const retryAfter = retryAfterSeconds(decision);
    if (retryAfter !== null) setHeader(response, 'retry-after', String(retryAfter));
    if (style === 'none') continue;
    const timing = decision.timing();
    if (!timing.enforced) continue;
    if (style !== 'legacy') {
      const separator = limits && ', ';
      limits += separator + rateLimitItem(decision, timing);
      policies += separator + rateLimitPolicyItem(decision, timing);
    }
    if (style !== 'standard' && !hasLegacy) {
      hasLegacy = true;
      setLegacy(setHeader, response, decision, timing);
    }
  }
  if (limits === '') return;
  setHeader(response, 'ratelimit', limits);
  setHeader(response, 'ratelimit-policy', policies);
}

function setLegacy<Response>(
  setHeader: SetHeader<Response>,
  response: Response,
  decision: Decision,
  timing: BucketTiming,
): void {
  setHeader(response, 'x-ratelimit-limit', `${decision.limit}`);
  setHeader(response, 'x-ratelimit-remaining', `${decision.remaining}`);
  const reset = resetEpochSeconds(decision, timing, Date.now());
  if (reset !== null) setHeader(response, 'x-ratelimit-reset', `${reset}`);
}

const slack = ({ allowed, remaining }: Decision): number => (allowed ? remaining : -1);

function tightestOfEachPolicy(charges: readonly RequestCharge[]): readonly RequestCharge[] {
  const sorted = charges
    .filter(({ decision, handling }) => handling.headers !== 'none' || !decision.allowed)
    .sort((a, b) => slack(a.decision) - slack(b.decision));
  const policies = sorted.map(({ decision }) => decision.policy);
  return sorted.filter(({ decision }, index) => policies.indexOf(decision.policy) === index);
}
