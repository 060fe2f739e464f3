import { type ChangeDiff, type ItemDiff, type OverridesDiff } from '@spillway/contracts';
import { asLayerChange } from '../catalog/override-stack';
import type { ChangeResult } from './change-writer';
import type { Draft } from './draft';

/** The reply to a change to the overrides of one policy. */
export function overridesDiffOf(
  { draft, fingerprint, receipt }: ChangeResult<Draft>,
  ended = 0,
): OverridesDiff {
  const { counts, unchanged, changesToShow } = draft.policies[0]!;
  return {
    ...counts,
    unchanged,
    ended,
    changes: changesToShow.map(asLayerChange),
    fingerprint,
    change: receipt,
  };
}

/** The reply to a change that may touch anything. */
export function changeDiffOf(
  { draft, fingerprint, receipt }: ChangeResult<Draft>,
  kept: ChangeDiff['kept'] = [],
): ChangeDiff {
  const policies = draft.policies
    .filter((policy) => !policy.isEmpty)
    .map(({ name, before, after, counts, changesToShow }): ItemDiff => ({
      section: 'policies',
      name,
      before,
      after,
      overrides:
        changesToShow.length > 0
          ? { ...counts, changes: changesToShow.map(asLayerChange) }
          : undefined,
    }));
  const items = (draft.items ?? []).map((item) => ({
    ...item,
    name: (item.after ?? item.before)!.name,
  }));
  const customers = draft.customers && {
    ...draft.customers.counts,
    changes: draft.customers.toShow,
  };
  return { items: [...policies, ...items], customers, kept, fingerprint, change: receipt };
}
