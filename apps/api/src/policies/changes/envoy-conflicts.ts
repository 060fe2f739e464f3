import { envoyMatchId, type FieldError, type Policy } from '@spillway/contracts';
import type { CatalogState } from '../catalog/catalog-state';

/** Returns what finds a policy's rival for Envoy's descriptors: each goes to one policy only. */
export function envoyConflictsIn(state: CatalogState): (policy: Policy) => FieldError[] {
  let namesByMatch: Map<string, string[]> | undefined;
  return ({ name, envoy }) => {
    if (!envoy) return [];
    namesByMatch ??= groupByMatch(state);
    const rival = namesByMatch.get(envoyMatchId(envoy))!.find((other) => other !== name);
    const message = `matches the same descriptors as the policy "${rival}"`;
    return rival ? [{ field: 'envoy', message }] : [];
  };
}

function groupByMatch(state: CatalogState): Map<string, string[]> {
  const groups = new Map<string, string[]>();
  for (const { policy } of state.all()) {
    if (!policy.envoy) continue;
    const id = envoyMatchId(policy.envoy);
    groups.set(id, [...(groups.get(id) ?? []), policy.name]);
  }
  return groups;
}
