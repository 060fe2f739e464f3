import {
  limitInBrief,
  type EffectiveLimit,
  type KeyLookup,
  type OverrideView,
  type PartialLimit,
  type PolicyView,
} from '@spillway/contracts';
import { useQuery } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { api } from '../../data/api';
import { policyPath } from '../../data/routes';
import { useCan } from '../../data/session';
import { Dialog } from '../../ui/dialog';
import { ErrorState } from '../../ui/states';
import { typedLimit } from '../limits/limit-fields';
import { OverrideDialog } from '../overrides/override-dialog';
import {
  changesLimit,
  draftOfOverride,
  type Edited,
  type OverrideDraft,
} from '../overrides/override-draft';
import { lookUpKey, type KeyRef } from './look-up-key';
import { raisedLimit } from './raise';

/** The key's own overrides, the one in force first. Those of a prefix belong to many keys. */
export function exactOverrides(lookup: KeyLookup): OverrideView[] {
  return [lookup, ...lookup.beneath].flatMap(({ override }) =>
    override?.match === 'exact' ? [override] : [],
  );
}

export const presetOf = (limit: PartialLimit): Partial<OverrideDraft> => ({
  ...typedLimit(limit),
  plan: '',
});

const FOR_AN_HOUR = { lasts: '1h', note: '' } as const;

/** `raisedLimit`, for an hour. */
export function raiseOf(limit: EffectiveLimit, beneath?: EffectiveLimit): Partial<OverrideDraft> {
  const { capacity, refill, per } = raisedLimit(limit, beneath);
  return { ...presetOf({ capacity, refill, per }), ...FOR_AN_HOUR };
}

interface KeyLimitDialogProps extends KeyRef {
  /** Fields to start from, in place of the limit in force. */
  preset?: Partial<OverrideDraft>;
  onClose(): void;
}

export function KeyLimitDialog({ policy, keyName, ...props }: KeyLimitDialogProps): ReactNode {
  // Support changes a limit only for a time, so its dialog always starts a new, temporary one.
  const preset = useCan('operator') ? props.preset : { ...props.preset, ...FOR_AN_HOUR };
  // Read once, as the dialog opens: saving is checked against exactly what was shown.
  const { data, error, refetch } = useQuery({
    queryKey: ['limit to edit', policy, keyName],
    queryFn: ({ signal }) =>
      Promise.all([
        api.get<PolicyView>(policyPath(policy), { signal }),
        lookUpKey({ policy, keyName }, signal),
      ]),
    gcTime: 0,
  });
  if (error) {
    return (
      <Dialog title="Change limit" onClose={props.onClose}>
        <ErrorState error={error} retry={refetch} />
      </Dialog>
    );
  }
  if (!data) return null;

  const [view, lookup] = data;
  // A block is lifted only by unblocking, so the form starts from the limit beneath it.
  const layer = [lookup, ...lookup.beneath].find(
    ({ override }) => !(override?.expiresAt && override.capacity === 0),
  )!;
  const own = layer.override?.match === 'exact' ? layer.override : undefined;
  const { resets, capacity, ...rate } = layer.limit;
  const shown = {
    ...draftOfOverride({ note: lookup.noted?.note, ...own, key: lookup.key }),
    ...typedLimit(resets ? { capacity } : { capacity, ...rate }),
  };
  // Another limit for another time is a new override, which leaves the key's own in place.
  const edits = (draft: OverrideDraft): Edited | undefined =>
    own && (draft.lasts === shown.lasts || !(preset || changesLimit(draft, shown)))
      ? { override: own, shown }
      : undefined;
  return (
    <OverrideDialog
      policy={view}
      edits={edits}
      description={`In ${policy}. Now: ${limitInBrief(lookup.limit)}.`}
      initial={{ ...shown, ...preset }}
      onClose={props.onClose}
    />
  );
}
