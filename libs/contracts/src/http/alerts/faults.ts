import type { Policy } from '../../policy/policy';
import type { FieldError } from '../problem';
import type { AlertCondition } from './rule';

export const PREFIX_OF_HASHES = 'cannot be a prefix, since this policy hashes its keys';

/** Only the ledger knows a key's spending across instances. */
export const hasFleetQuota = ({ resets, scope }: Policy): boolean =>
  resets !== undefined && scope === 'fleet';

/** Why a rule would never be met on the policy that it names. */
export function alertRuleFaults(rule: AlertCondition, policy: Policy | undefined): FieldError[] {
  const faults: FieldError[] = [];
  if (policy?.secretKeys && 'per' in rule && rule.keyPrefix !== undefined)
    faults.push({ field: 'keyPrefix', message: PREFIX_OF_HASHES });
  if (policy && rule.kind === 'quota' && !hasFleetQuota(policy)) {
    const message = 'must be a quota that resets, shared by the whole fleet';
    faults.push({ field: 'policy', message });
  }
  return faults;
}
