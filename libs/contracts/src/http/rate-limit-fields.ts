// What an HTTP client is told of a decision, after draft-ietf-httpapi-ratelimit-headers-10.
import type { DecisionFields, Reason } from '../decision';
import type { Problem } from './problem';

/** Each is `null` for a limit that never refills. */
export interface BucketTimes {
  /** How long an empty bucket takes to fill; for a quota, the length of its window. */
  readonly windowMs: number | null;
  /** Until the bucket is full again. */
  readonly fullMs: number | null;
  /** Until it holds a token. */
  readonly nextTokenMs: number | null;
}

type Stated = Readonly<Omit<DecisionFields, 'key' | 'waitedMs'>>;

/** The largest integer of a structured field (RFC 9651). A client ignores a field with a larger one. */
const MAX_INTEGER = 999_999_999_999_999;

const toSeconds = (ms: number): number => Math.min(Math.ceil(ms / 1000), MAX_INTEGER);

/** Never 0, which would invite a client to retry in a tight loop. */
export function retryAfterSeconds({ allowed, retryAfterMs }: Stated): number | null {
  return allowed || retryAfterMs === null ? null : Math.max(1, toSeconds(retryAfterMs));
}

/**
 * A client should send no more than what remains before this time, so with nothing left it is the
 * next token's. The draft wants a rejection's to be no later than its `Retry-After`.
 */
function resetMs({ allowed, remaining, retryAfterMs }: Stated, times: BucketTimes): number | null {
  if (!allowed) return retryAfterMs;
  return remaining > 0 ? times.fullMs : times.nextTokenMs;
}

/** One item of `RateLimit`. A policy's name holds nothing that a quoted string must escape. */
export function rateLimitItem(decision: Stated, times: BucketTimes): string {
  const ms = resetMs(decision, times);
  const item = `"${decision.policy}";r=${Math.max(0, decision.remaining)}`;
  return ms === null ? item : `${item};t=${toSeconds(ms)}`;
}

/** One item of `RateLimit-Policy`. */
export function rateLimitPolicyItem({ policy, limit }: Stated, { windowMs }: BucketTimes): string {
  const item = `"${policy}";q=${limit}`;
  return windowMs ? `${item};w=${toSeconds(windowMs)}` : item;
}

/** `RateLimit`, `RateLimit-Policy` and, where waiting helps, `Retry-After`. */
export function rateLimitHeaders(decision: Stated, times: BucketTimes): Record<string, string> {
  const retryAfter = retryAfterSeconds(decision);
  return {
    ratelimit: rateLimitItem(decision, times),
    'ratelimit-policy': rateLimitPolicyItem(decision, times),
    ...(retryAfter !== null && { 'retry-after': String(retryAfter) }),
  };
}

/** `X-RateLimit-Reset` as GitHub sends it: in seconds since the Unix epoch. */
export function resetEpochSeconds(
  decision: Stated,
  times: BucketTimes,
  epochMs: number,
): number | null {
  const ms = resetMs(decision, times);
  return ms === null ? null : toSeconds(epochMs + ms);
}

const EXPLANATIONS: Record<Reason, string> = {
  ok: 'admits this request',
  exhausted: 'is used up',
  'too-costly': 'is smaller than the cost of this request',
  blocked: 'admits no requests',
  'queue-full': 'has too many requests waiting',
  deadline: 'is used up for longer than a request may wait',
  concurrency: 'allows no more requests at the same time',
  paused: 'is paused',
  outage: 'cannot be checked at the moment',
};

/** The body of a 429. It leaves out the key, which may be a parent's and not the client's to see. */
export function rejectionProblem(decision: Stated): Problem {
  const { policy, reason, retryAfterMs } = decision;
  const retryAfter = retryAfterSeconds(decision);
  const advice = retryAfter === null ? '' : ` Try again in ${retryAfter} s.`;
  return {
    type:
      reason === 'outage'
        ? 'about:blank'
        : 'https://iana.org/assignments/http-problem-types#quota-exceeded',
    title: 'Too Many Requests',
    status: 429,
    detail: `The limit "${policy}" ${EXPLANATIONS[reason]}.${advice}`,
    'violated-policies': [policy],
    reason,
    retryAfterMs,
  };
}
