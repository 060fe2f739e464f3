import {
  overrideFault,
  overrideFieldsSchema,
  pastedKeySchema,
  type Edit,
  type OverrideRule,
} from '@spillway/contracts';
import type { LivePolicy } from '@spillway/engine';
import { z } from 'zod';
import { parse } from './settings';
import type { Override } from './types/policy';

// What the server does for an operator, for a limiter that has no server.

export function settingOverrides(policy: LivePolicy, overrides: readonly Override[]): Edit {
  const subject = `override of policy "${policy.name}":`;
  const inForce = { ...policy.current, secretKeys: policy.keys.areSecret };
  const schema = z.array(
    overrideFieldsSchema.extend({ key: pastedKeySchema }).superRefine((rule, context) => {
      const fault = overrideFault(inForce, rule);
      if (fault) context.addIssue({ code: 'custom', path: [fault.field], message: fault.message });
    }),
  );
  const set = parse(subject, schema, overrides).map((rule) => ({
    ...rule,
    key: storedKey(policy, rule),
  }));
  return { op: 'overrides', policy: policy.name, set, remove: [] };
}

export function removingOverride(policy: LivePolicy, given: Pick<Override, 'key' | 'match'>): Edit {
  const match = given.match ?? 'exact';
  const key = storedKey(policy, { key: given.key, match });
  const remove = [false, true].map((temporary) => ({ key, match, temporary }));
  return { op: 'overrides', policy: policy.name, set: [], remove };
}

/** Overrides that were set before the policy's keys became secret must go on matching. */
export function hashingOverrides(policy: LivePolicy): Edit {
  const set = [...policy.overrides.rules()]
    .filter((rule) => storedKey(policy, rule) !== rule.key)
    .map((rule) => ({ ...rule, key: storedKey(policy, rule) }));
  return { op: 'overrides', policy: policy.name, set, remove: [] };
}

function storedKey(
  policy: LivePolicy,
  { key, match }: Pick<OverrideRule, 'key' | 'match'>,
): string {
  return match === 'exact' ? policy.keys.fromOperator(key) : key;
}
