import type { CatalogChange } from '../../policies';

/** The keys that a small change to exact overrides or customers concerns. Any other may concern every key. */
export function exactKeysOf(change: CatalogChange, policy: string): string[] | undefined {
  const [edit, another] = change.edits(policy);
  if (!edit || edit.op === 'refill') return [];
  if (!another && edit.op === 'customers') return [...edit.set.map(({ id }) => id), ...edit.remove];
  if (another || edit.op !== 'overrides') return undefined;
  const rules = [...edit.set, ...edit.remove];
  return rules.every(({ match }) => match === 'exact') ? rules.map(({ key }) => key) : undefined;
}
