import { durationMs } from '../../duration';
import type { Policy } from '../../policy';
import { sortedFields } from '../../sorted-fields';
import type { Declaration } from './rollout';

/** The fields in which a policy as code declares it is not the server's. Spelling and order do not count. */
export function policyDifferences(code: Policy, server: Policy): Declaration['differences'] {
  const fields = Object.keys({ ...code, ...server }) as (keyof Policy)[];
  return fields
    .filter((field) => field !== 'envoy')
    .filter((field) => meaningOf(field, code[field]) !== meaningOf(field, server[field]))
    .map((field) => ({ field, code: code[field], server: server[field] }));
}

function meaningOf(field: string, value: unknown): string {
  return JSON.stringify({ [field]: value }, (name, member: unknown) => {
    if (typeof member === 'string' && (name === 'per' || name === 'maxWait'))
      return durationMs(member);
    return sortedFields(name, member);
  });
}
