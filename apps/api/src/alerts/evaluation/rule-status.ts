import type { EvaluatedStatus } from '../rules/rules.store';
import type { RuleFindings } from './findings';
import type { Round } from './round';

/** Rules are evaluated every few seconds, so a gap of this length means that nobody was watching. */
export const STALLED_AFTER_MS = 30_000;
const MAX_LISTED_POLICIES = 20;

export const NOTHING_OPEN: Omit<EvaluatedStatus, 'state'> = {
  firing: 0,
  pending: 0,
  noDataPolicies: [],
  truncated: false,
  error: null,
};

export function statusAfter({ counts }: Round, findings: RuleFindings): EvaluatedStatus {
  const { firing, pending } = counts;
  const lacksData = counts['no-data'] > 0 || !findings.hasData;
  return {
    state: firing > 0 ? 'firing' : pending > 0 ? 'pending' : lacksData ? 'no-data' : 'ok',
    firing: firing + counts['no-data'],
    pending,
    noDataPolicies: findings.noDataPolicies.slice(0, MAX_LISTED_POLICIES),
    truncated: findings.truncated,
    error: null,
  };
}
