import { policyWarnings, type FieldError } from '@spillway/contracts';
import type { Draft } from './draft';

/** What a change says that is allowed, but is probably not meant. */
export function warningsOf({ verb, policies, warnings = [] }: Draft): FieldError[] {
  const ofPolicies = policies.flatMap(({ name, editsPolicy, after }) =>
    (editsPolicy && after ? policyWarnings(after) : []).map((warning) =>
      verb ? { ...warning, field: `policies.${name}.${warning.field}` } : warning,
    ),
  );
  return [...ofPolicies, ...warnings];
}
