import type { AuditEntry, ChangeDiff } from '@spillway/contracts';
import { Undo2 } from 'lucide-react';
import type { ReactNode } from 'react';
import { hasStatus } from '../../data/api';
import { useCan } from '../../data/session';
import { Button } from '../../ui/button';
import { FormDialog } from '../../ui/dialog';
import { useOpenDialog } from '../../ui/dialog-host';
import { Checkbox } from '../../ui/fields';
import { useDraft } from '../../ui/form';
import { Loading } from '../../ui/states';
import { ChangePreview, SaveRefused } from './change-preview';
import { ReasonField, useChange } from './use-change';
import { usePreview } from './use-preview';

export function RollbackButton({ entry }: { entry: AuditEntry }): ReactNode {
  const open = useOpenDialog();
  if (!useCan('operator') || !entry.canRollBack) return null;
  return (
    <Button
      size="sm"
      icon={Undo2}
      onClick={() => open((close) => <RollbackDialog entry={entry} onClose={close} />)}
    >
      Roll back
    </Button>
  );
}

function RollbackDialog({ entry, onClose }: { entry: AuditEntry; onClose(): void }): ReactNode {
  const draft = useDraft({ force: false, reason: '' });
  const { force, reason } = draft.values;
  const { preview, ready, commit } = usePreview<ChangeDiff>(`/audit/${entry.id}/rollback`, {
    params: { force },
  });
  const deletesPolicy = preview.data?.items.some(({ before, after }) => before && !after);
  const rollBack = useChange(() => commit(reason), {
    title: 'Rolled back',
    policy: deletesPolicy ? undefined : (entry.policy ?? undefined),
    onDone: onClose,
  });
  return (
    <FormDialog
      wide
      title="Roll back this change"
      description="This is a new change that puts things back as they were. It takes effect at once."
      submitLabel="Roll back"
      action={rollBack}
      disabled={!ready}
      onClose={onClose}
    >
      {preview.isPending && <Loading />}
      {preview.error ? (
        <SaveRefused error={preview.error} />
      ) : (
        preview.data && <ChangePreview diff={preview.data} />
      )}
      {(force || hasStatus(preview.error, 409)) && (
        <Checkbox checked={force} onChange={(event) => draft.set({ force: event.target.checked })}>
          Overwrite the later changes too
        </Checkbox>
      )}
      <ReasonField {...draft.text('reason')} />
    </FormDialog>
  );
}
