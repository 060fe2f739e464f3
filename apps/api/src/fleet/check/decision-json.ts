import type { Decision } from '@spillway/engine';

export const JSON_TYPE = 'application/json; charset=utf-8';

/**
 * A decision as JSON, with an admission's receipt and `more` members. `JSON.stringify` of the whole would
 * cost more than to decide it, and only the key can need escaping.
 */
export function decisionJson(decision: Decision, receipt: string | undefined, more = ''): string {
  const { allowed, reason, policy, key, limit, remaining, retryAfterMs, waitedMs } = decision;
  const ofAdmission = receipt ? `,"receipt":"${receipt}","held":${decision.held}` : '';
  return (
    `{"allowed":${allowed},"reason":"${reason}","policy":"${policy}","key":${JSON.stringify(key)},` +
    `"limit":${limit},"remaining":${remaining},"retryAfterMs":${retryAfterMs},"waitedMs":${waitedMs}` +
    `${ofAdmission}${more}}`
  );
}
