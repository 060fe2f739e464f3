import {
  MAX_OVERRIDES_IN_CONFIG,
  policyFieldsSchema,
  sortedFields,
  type ConfigExport,
  type Override,
  type Policy,
} from '@spillway/contracts';
import { visitAll } from '../../platform';
import type { PolicyState } from '../catalog/catalog-state';
import { sameFields } from '../catalog/logged-change';
import { unstamped } from '../catalog/stored-override';

type PolicyEntries = NonNullable<ConfigExport['config']['policies']>;

const FIELDS = Object.keys(policyFieldsSchema.shape) as (keyof Policy)[];
const DEFAULTS: Partial<Policy> = policyFieldsSchema.parse({ capacity: 0 });

/** In the schema's order and by name, so that two exports differ only where the policies do. */
function fieldsWorthWriting(policy: Policy): PolicyEntries[string] {
  const isWritten = (field: keyof Policy): boolean =>
    field === 'capacity' ||
    (field === 'per' && !policy.resets) ||
    !sameFields(policy[field], DEFAULTS[field]);
  return Object.fromEntries(
    FIELDS.filter(isWritten).map((field) => [
      field,
      field === 'plans' || field === 'costs' ? sortedFields(field, policy[field]) : policy[field],
    ]),
  ) as PolicyEntries[string];
}

function withoutDefaultMatch(override: Override): Partial<Override> & { key: string } {
  return { ...unstamped(override), match: override.match === 'exact' ? undefined : override.match };
}

/** Where the overrides are too many for one file, those of the largest policies are left out. */
export async function exportPolicies(
  policies: PolicyState[],
  withOverrides: boolean,
): Promise<{ entries: PolicyEntries; overridesLeftOut: string[] }> {
  const entries = new Map<string, PolicyEntries[string]>();
  await visitAll(policies, ({ policy }) => entries.set(policy.name, fieldsWorthWriting(policy)));
  const smallestFirst = (withOverrides ? policies : [])
    .map((state) => ({ ...state, count: state.overrides.size - state.overrides.temporaryCount }))
    .filter(({ count }) => count > 0)
    .sort((a, b) => a.count - b.count);
  const overridesLeftOut: string[] = [];
  let room = MAX_OVERRIDES_IN_CONFIG;
  for (const { policy, overrides, count } of smallestFirst) {
    if ((room -= count) < 0) {
      overridesLeftOut.push(policy.name);
      continue;
    }
    const written: PolicyEntries[string]['overrides'] = [];
    await visitAll(overrides.inOrder({ temporary: false }), (override) =>
      written.push(withoutDefaultMatch(override)),
    );
    entries.get(policy.name)!.overrides = written;
  }
  return { entries: Object.fromEntries(entries), overridesLeftOut };
}
