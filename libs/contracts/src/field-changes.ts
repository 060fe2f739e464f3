export interface FieldChange {
  field: string;
  before: unknown;
  after: unknown;
}

const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

const own = (record: unknown, name: string): unknown =>
  isRecord(record) && Object.hasOwn(record, name) ? record[name] : undefined;

/** The leaves that differ, by dotted path. Absent and null are the same. */
export function fieldChanges(before: unknown, after: unknown, field = ''): FieldChange[] {
  if (JSON.stringify(before ?? null) === JSON.stringify(after ?? null)) return [];
  const sides = [before, after].filter((side) => side !== undefined && side !== null);
  if (!sides.every(isRecord)) return [{ field, before, after }];
  const names = [...new Set(sides.flatMap(Object.keys))];
  // A plan with no fields of its own is still added or removed; an empty list of plans is no change.
  if (names.length === 0) return field.includes('.') ? [{ field, before, after }] : [];
  return names.flatMap((name) =>
    fieldChanges(own(before, name), own(after, name), field ? `${field}.${name}` : name),
  );
}
