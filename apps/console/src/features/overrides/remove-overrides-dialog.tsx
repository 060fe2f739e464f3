import type { OverrideView } from '@spillway/contracts';
import type { ReactNode } from 'react';
import { FormDialog } from '../../ui/dialog';
import { useDraft } from '../../ui/form';
import { plural } from '../../ui/format';
import { DryRun } from '../changes/change-preview';
import { ReasonField, useChange } from '../changes/use-change';
import { useOverrideEdits } from './use-override-edits';

interface RemoveOverridesDialogProps {
  /** All of one policy. */
  overrides: OverrideView[];
  onDone?(): void;
  onClose(): void;
}

export function RemoveOverridesDialog({
  overrides,
  onDone,
  onClose,
}: RemoveOverridesDialogProps): ReactNode {
  const { policy } = overrides[0]!;
  const draft = useDraft({ reason: '' });
  const what = plural(overrides.length, 'override');
  const { preview, ready, commit } = useOverrideEdits(policy, {
    remove: overrides.map(({ id }) => ({ id })),
  });
  const remove = useChange(() => commit(draft.values.reason), {
    title: `Removed ${what}`,
    policy,
    onDone: () => {
      onDone?.();
      onClose();
    },
  });
  return (
    <FormDialog
      danger
      title={`Remove ${what}`}
      submitLabel="Remove"
      action={remove}
      disabled={!ready}
      onClose={onClose}
    >
      <p>This takes effect at once. You can roll it back from the history.</p>
      <DryRun preview={preview} />
      <ReasonField {...draft.text('reason')} />
    </FormDialog>
  );
}
