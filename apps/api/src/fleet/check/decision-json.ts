import type { Decision } from '@spillway/engine';

export const JSON_TYPE = 'application/json; charset=utf-8';

/**
 * A decision as JSON, with an admission's receipt and `more` members. To copy the decision would cost
 * more than to decide it, and a receipt needs no escaping.
 */
export function decisionJson(decision: Decision, receipt: string | undefined, more = ''): string {
  const ofAdmission = receipt ? `,"receipt":"${receipt}","held":${decision.held}` : '';
  return `${JSON.stringify(decision).slice(0, -1)}${ofAdmission}${more}}`;
}
