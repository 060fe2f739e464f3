import type { ChangeDiff } from '@spillway/contracts';
import type { ReactNode } from 'react';
import { FormDialog } from '../../ui/dialog';
import { useDraft } from '../../ui/form';
import { plural } from '../../ui/format';
import { DryRun } from '../changes/change-preview';
import { ReasonField, useChange } from '../changes/use-change';
import { usePreview } from '../changes/use-preview';
import type { PlanEdit } from './plan-cell-dialog';

interface ReviewPlansDialogProps {
  edits: PlanEdit[];
  onSaved(): void;
  onClose(): void;
}

export function ReviewPlansDialog({ edits, onSaved, onClose }: ReviewPlansDialogProps): ReactNode {
  const draft = useDraft({ reason: '' });
  const { preview, ready, commit } = usePreview<ChangeDiff>(
    '/plans',
    { method: 'patch', body: { edits } },
    edits,
  );
  const save = useChange(() => commit(draft.values.reason), {
    title: 'Plans saved',
    onDone() {
      onSaved();
      onClose();
    },
  });
  return (
    <FormDialog
      wide
      title={`Save ${plural(edits.length, 'edit')} to plans`}
      description="All are saved, or none. History rolls them back together."
      submitLabel="Save plans"
      action={save}
      disabled={!ready}
      onClose={onClose}
    >
      <DryRun preview={preview} />
      <ReasonField {...draft.text('reason')} />
    </FormDialog>
  );
}
