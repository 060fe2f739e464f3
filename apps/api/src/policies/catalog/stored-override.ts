import type { Override, OverrideRule } from '@spillway/contracts';

/** Which change last wrote something, and when. */
export interface Stamp {
  version: number;
  updatedAt: string;
}

export type StoredOverride = Override & Stamp;

// Each copy spells out its fields: one shape keeps a million of them small and quick.
export function stamped(override: Override, { version, updatedAt }: Stamp): StoredOverride {
  const { key, match, capacity, refill, per, plan, expiresAt, note, noteOnly, covers } = override;
  return {
    key,
    match,
    capacity,
    refill,
    per,
    plan,
    expiresAt,
    note,
    noteOnly,
    covers,
    version,
    updatedAt,
  };
}

export function unstamped(override: Override): Override {
  const { key, match, capacity, refill, per, plan, expiresAt, note, noteOnly, covers } = override;
  return { key, match, capacity, refill, per, plan, expiresAt, note, noteOnly, covers };
}

/** What limiters are sent. Notes are for operators, and stay on the server. */
export function toRule(override: Override): OverrideRule {
  const { key, match, capacity, refill, per, plan, expiresAt, covers } = override;
  return { key, match, capacity, refill, per, plan, expiresAt, covers: covers?.map(toRule) };
}

export function namesLimit({ capacity, refill, per, plan }: Override): boolean {
  return (capacity ?? refill ?? per ?? plan) !== undefined;
}

/** Compares two overrides of one identity; `null` and `undefined` both mean that there is none. */
export function sameOverride(
  a: Override | null | undefined,
  b: Override | null | undefined,
): boolean {
  if (!a || !b) return !a && !b;
  return (
    a.capacity === b.capacity &&
    a.refill === b.refill &&
    a.per === b.per &&
    a.plan === b.plan &&
    a.expiresAt === b.expiresAt &&
    a.note === b.note &&
    a.noteOnly === b.noteOnly &&
    a.covers?.length === b.covers?.length &&
    (a.covers?.every((covered, depth) => sameOverride(covered, b.covers![depth])) ?? true)
  );
}
