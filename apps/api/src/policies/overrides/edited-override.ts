import { planOf, type Override, type OverrideEdit } from '@spillway/contracts';
import { storedKeyOf, type PolicyState } from '../catalog/catalog-state';
import { isBlock } from '../catalog/override-stack';
import { namesLimit, unstamped } from '../catalog/stored-override';
import { limitLayersOf, subjectOf } from '../effects/limit-layers';

type OwnLimit = Pick<Override, 'capacity' | 'refill' | 'per' | 'plan'>;

const edited = <Value>(
  now: Value | undefined,
  edit: Value | null | undefined,
): Value | undefined => (edit === undefined ? now : (edit ?? undefined));

/** An override that has a note and no limit changes only the note of the key's permanent override. */
export function withOnlyItsNote(current: PolicyState, override: Override): Override {
  if (namesLimit(override) || !override.note) return override;
  const existing = override.expiresAt ? undefined : permanentOf(current, override);
  return {
    ...(existing ? unstamped(existing) : { ...override, noteOnly: true }),
    note: override.note,
  };
}

/** The override that an edit asks for. `target` is the one that its id names. */
export function editedOverride(
  current: PolicyState,
  edit: OverrideEdit,
  target: Override | undefined,
  callerPlan: string | undefined,
): Override {
  const { key, match } = target ?? { key: edit.key!, match: edit.match };
  const expiresAt = edited(target?.expiresAt, edit.expiresAt);
  const existing = target ?? (expiresAt ? undefined : permanentOf(current, { key, match }));
  const labels = { key, match, expiresAt, note: edited(existing?.note, edit.note) };
  const hasLimit = existing !== undefined && !existing.noteOnly;
  const editsLimit = [edit.capacity, edit.refill, edit.per, edit.plan].some(
    (field) => field !== undefined,
  );
  if (!editsLimit)
    return hasLimit
      ? { ...unstamped(existing), ...labels, covers: undefined }
      : { ...labels, noteOnly: true };

  const start = hasLimit ? existing : limitBeneath(current, labels, callerPlan);
  // A key that leaves a plan keeps the plan's numbers.
  const kept = edit.plan ? {} : (planOf(current.policy, start.plan) ?? start);
  return {
    ...labels,
    plan: edit.plan ?? undefined,
    capacity: edited(kept.capacity, edit.capacity),
    refill: edited(kept.refill, edit.refill),
    per: edited(kept.per, edit.per),
  };
}

function permanentOf(
  { policy, overrides }: PolicyState,
  { key, match }: Pick<Override, 'key' | 'match'>,
): Override | undefined {
  return overrides.get({ key: storedKeyOf(policy, key), match, temporary: false });
}

/** What a new override takes over from: no temporary limit lives on in a permanent one, and no block in any. */
function limitBeneath(
  current: PolicyState,
  added: Override,
  callerPlan: string | undefined,
): OwnLimit {
  const { override, plan } = limitLayersOf(
    current,
    { ...subjectOf(added), callerPlan },
    Date.now(),
  ).find(({ override }) => !override?.expiresAt || (added.expiresAt && !isBlock(override)))!;
  return override ?? { plan: plan ?? undefined };
}
