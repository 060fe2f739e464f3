import { rateLimitHeaders, rejectionProblem, type Policy } from '@spillway/contracts';
import type { Decision } from '@spillway/engine';
import type { Match } from './descriptor-index';
import { CODES, UNITS, type DescriptorStatus, type RateLimitResponse } from './messages';

const MAX_UINT32 = 2 ** 32 - 1;
const DAY_MS = 86_400_000;
const UNIT_LENGTHS: [unit: number, ms: number][] = [
  [UNITS.second, 1000],
  [UNITS.minute, 60_000],
  [UNITS.hour, 3_600_000],
  [UNITS.day, DAY_MS],
  [UNITS.week, 7 * DAY_MS],
  [UNITS.year, 365 * DAY_MS],
];

/** As Envoy's own service answers a descriptor that has no limit. */
const UNLIMITED: DescriptorStatus = { code: CODES.ok };

/** Envoy knows only whole units. A rate is stated in the shortest that its bucket fills within. */
function inUnits(
  { resets }: Policy,
  limit: number,
  windowMs: number | null,
): [unit: number, requests: number] {
  if (resets) return [UNITS[resets], limit];
  if (!windowMs) return [0, limit];
  const [unit, ms] = UNIT_LENGTHS.find(([, ms]) => ms >= windowMs) ?? UNIT_LENGTHS.at(-1)!;
  return [unit, Math.round((limit * ms) / windowMs)];
}

function statusOf(part: Decision, policy: Policy): DescriptorStatus {
  const { enforced, windowMs, fullMs } = part.timing();
  // From a status Envoy can make X-RateLimit headers, and clients are told only of limits in force.
  if (!enforced) return UNLIMITED;
  const [unit, requests] = inUnits(policy, part.limit, windowMs);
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

/** `matches` has an item for each descriptor, and `decision` a part for each that matched. */
export function responseTo(
  matches: readonly (Match | undefined)[],
  decision: Decision,
  policyNamed: (name: string) => Policy | undefined,
): RateLimitResponse {
  const parts = decision.parts();
  const statuses = matches.map((match) => {
    if (!match) return UNLIMITED;
    const part = parts.shift()!;
    return statusOf(part, policyNamed(part.policy) ?? match.policy);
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
