import {
  configPolicySchema,
  MAX_ERRORS_LISTED,
  MAX_OVERRIDES_IN_CONFIG,
  MAX_POLICIES,
  plural,
  policyNameSchema,
  policySchema,
  writtenOverrideSchema,
  type FieldError,
  type Policy,
} from '@spillway/contracts';
import { z } from 'zod';
import { fieldErrorsOf, Problem } from '../../platform/problem';
import { nextSlice, sliceIsOver, visitAll } from '../../platform/slices';
import { WantedOverrides } from '../overrides/wanted-overrides';
import { parseTemplated } from './templated';

export interface WantedPolicy {
  policy: Policy;
  /** Unset where the file does not manage them. */
  overrides?: WantedOverrides;
}

// A file's schema, taken apart so that a large file can be checked a piece at a time.
export const unreadPoliciesSchema = z
  .custom<Record<string, unknown>>(z.core.util.isObject, 'must hold each policy under its name')
  .optional();
const entrySchema = configPolicySchema.extend({ overrides: z.array(z.unknown()).optional() });

/** The policies of a config file, or the Problem that lists their faults. */
export async function readPolicies(
  entries: Record<string, unknown>,
): Promise<Map<string, WantedPolicy>> {
  const errors: FieldError[] = [];
  function parse<Value>(schema: z.ZodType<Value>, value: unknown, path: string): Value | undefined {
    const { data, error } = parseTemplated(schema, value);
    if (error && errors.length < MAX_ERRORS_LISTED) errors.push(...fieldErrorsOf(error, path));
    return data;
  }

  const names = Object.keys(entries);
  if (names.length > MAX_POLICIES)
    throw Problem.invalidField('policies', `are more than ${MAX_POLICIES.toLocaleString('en')}`);
  const wanted = new Map<string, WantedPolicy>();
  let room = MAX_OVERRIDES_IN_CONFIG;
  for (const name of names) {
    if (sliceIsOver()) await nextSlice();
    const path = `policies.${name}`;
    const entry = parse(policyNameSchema, name, path) && parse(entrySchema, entries[name], path);
    if (!entry) continue;
    const { overrides: listed, ...fields } = entry;
    if ((room -= listed?.length ?? 0) < 0) {
      const most = plural(MAX_OVERRIDES_IN_CONFIG, 'override');
      throw Problem.invalidField(
        `${path}.overrides`,
        `take the file past ${most}. Import large sets as CSV`,
      );
    }
    const policy = parse(policySchema, { ...fields, name }, path);
    if (!policy) continue;

    const overrides = listed && new WantedOverrides(policy, 'skip');
    await visitAll(listed?.entries() ?? [], ([index, written]) => {
      const origin = `${path}.overrides.${index}`;
      const override = parse(writtenOverrideSchema, written, origin);
      if (override) overrides!.add(override, origin);
    });
    errors.push(...(overrides?.errors ?? []));
    wanted.set(name, { policy, overrides });
  }
  if (errors.length > 0) throw Problem.invalid(errors.slice(0, MAX_ERRORS_LISTED));
  return wanted;
}
