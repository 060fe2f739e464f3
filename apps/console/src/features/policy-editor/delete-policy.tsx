import type { ChangeReply, PolicyView } from '@spillway/contracts';
import { Trash2 } from 'lucide-react';
import { useRouter } from 'next/navigation';
import type { ReactNode } from 'react';
import { policyPath } from '../../data/routes';
import { Button } from '../../ui/button';
import { FormDialog } from '../../ui/dialog';
import { useOpenDialog } from '../../ui/dialog-host';
import { useDraft } from '../../ui/form';
import { plural } from '../../ui/format';
import { DryRun } from '../changes/change-preview';
import { ReasonField, useChange } from '../changes/use-change';
import { usePreview } from '../changes/use-preview';

interface DeletePolicyProps {
  policy: PolicyView;
  onDeleted(): void;
}

export function DeletePolicyButton(props: DeletePolicyProps): ReactNode {
  const open = useOpenDialog();
  return (
    <Button
      variant="ghost"
      icon={Trash2}
      onClick={() => open((close) => <DeletePolicyDialog {...props} onClose={close} />)}
    >
      Delete
    </Button>
  );
}

function DeletePolicyDialog({
  policy,
  onDeleted,
  onClose,
}: DeletePolicyProps & { onClose(): void }): ReactNode {
  const router = useRouter();
  const draft = useDraft({ reason: '' });
  const { name, version, overrideCount } = policy;
  const { preview, ready, commit } = usePreview<ChangeReply>(policyPath(name), {
    method: 'delete',
    basedOn: version,
  });
  const remove = useChange(() => commit(draft.values.reason), {
    title: `Deleted ${name}`,
    onDone: () => {
      onDeleted();
      onClose();
      router.push('/policies/');
    },
  });
  return (
    <FormDialog
      danger
      title={`Delete ${name}`}
      submitLabel="Delete policy"
      action={remove}
      disabled={!ready}
      onClose={onClose}
    >
      <p>
        This deletes the policy and its {plural(overrideCount, 'override')}. Calls to POST /check
        that name it will fail, and a service that declares it later creates it anew from its code.
        You can roll this back from the history.
      </p>
      <DryRun preview={preview} />
      <ReasonField {...draft.text('reason')} />
    </FormDialog>
  );
}
