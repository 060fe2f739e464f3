import { rateLimitHeaders, rejectionProblem, type Policy } from '@spillway/contracts';
import type { Decision } from '@spillway/engine';
import { CODES, type DescriptorStatus, type RateLimitResponse } from './messages';
import { inUnits } from './units';

const MAX_UINT32 = 2 ** 32 - 1;

/** As Envoy's own service answers a descriptor that has no limit. */
const UNLIMITED: DescriptorStatus = { code: CODES.ok };

function statusOf(part: Decision, policy: Policy): DescriptorStatus {
  const { enforced, windowMs, fullMs } = part.timing();
  // From a status Envoy can make X-RateLimit headers, and clients are told only of limits in force.
  if (!enforced) return UNLIMITED;
  const { unit, requestsPerUnit: requests } = inUnits(policy, part.limit, windowMs);
  const resetMs = part.allowed ? fullMs : part.retryAfterMs;
  return {
    code: part.allowed ? CODES.ok : CODES.overLimit,
    currentLimit: { name: part.policy, unit, requestsPerUnit: Math.min(requests, MAX_UINT32) },
    limitRemaining: Math.min(part.remaining, MAX_UINT32),
    ...(resetMs !== null && { durationUntilReset: { seconds: Math.ceil(resetMs / 1000) } }),
  };
}

export function unlimitedResponse(descriptors: number): RateLimitResponse {
  return { overallCode: CODES.ok, statuses: Array(descriptors).fill(UNLIMITED) };
}

/** `policies` has an item for each descriptor, and `decision` a part for each that is set. */
export function responseTo(
  policies: readonly (Policy | undefined)[],
  decision: Decision,
  policyNamed: (name: string) => Policy | undefined,
): RateLimitResponse {
  const parts = decision.parts();
  const statuses = policies.map((policy) => {
    if (!policy) return UNLIMITED;
    const part = parts.shift()!;
    return statusOf(part, policyNamed(part.policy) ?? policy);
  });
  const timing = decision.timing();
  const headers = Object.entries(timing.enforced ? rateLimitHeaders(decision, timing) : {}).map(
    ([key, value]) => ({ key, value }),
  );
  if (decision.allowed) return { overallCode: CODES.ok, statuses, responseHeadersToAdd: headers };
  return {
    overallCode: CODES.overLimit,
    statuses,
    responseHeadersToAdd: [...headers, { key: 'content-type', value: 'application/problem+json' }],
    rawBody: Buffer.from(JSON.stringify(rejectionProblem(decision))),
  };
}
