import { changesPeriod, type Policy, type PolicyView, type SavedPolicy } from '@spillway/contracts';
import { useQueryClient } from '@tanstack/react-query';
import { useRouter } from 'next/navigation';
import type { ReactNode } from 'react';
import { policyHref, policyPath } from '../../data/routes';
import { Button } from '../../ui/button';
import { FormDialog } from '../../ui/dialog';
import { Diff } from '../../ui/diff';
import { useDraft } from '../../ui/form';
import { Notice } from '../../ui/notice';
import { Ago } from '../../ui/time';
import { DryRun } from '../changes/change-preview';
import { ReasonField, useChange } from '../changes/use-change';
import { usePreview } from '../changes/use-preview';
import { policyInWords } from '../limits/wording';
import { DraftWarnings } from './draft-summary';
import { policyOf } from './policy-draft';
import type { PolicyEditing } from './use-policy-draft';

interface ConflictProps {
  current: PolicyView | undefined;
  editing: PolicyEditing;
}

export function ConflictNotice({ current, editing }: ConflictProps): ReactNode {
  if (!current || !editing.base || !editing.isBehind) return null;
  return (
    <Notice
      tone="warn"
      title={
        <>
          This policy was changed <Ago time={current.updatedAt} />, while you were editing
        </>
      }
    >
      <div className="mt-2 mb-1 flex max-w-2xl flex-col items-start gap-2">
        <Diff before={policyOf(editing.base)} after={policyOf(current)} />
        <Button onClick={editing.catchUp}>Keep my edits on top of it</Button>
      </div>
    </Notice>
  );
}

type ReviewDialogProps = ConflictProps & { policy: Policy; onClose(): void };

export function ReviewDialog({ policy, current, editing, onClose }: ReviewDialogProps): ReactNode {
  const router = useRouter();
  const client = useQueryClient();
  const draft = useDraft({ reason: '' });
  const { base, isBehind } = editing;
  const saved = base && policyOf(base);
  const path = policyPath(policy.name);
  const { preview, ready, commit } = usePreview<SavedPolicy>(
    path,
    { method: 'put', body: policy, params: { keepRates: true }, basedOn: base?.version ?? null },
    [policy, base?.version],
  );
  const save = useChange(() => commit(draft.values.reason), {
    title: `${base ? 'Saved' : 'Created'} ${policy.name}`,
    policy: policy.name,
    onDone: ({ change, ...view }) => {
      // Or the editor would show the old values until the policy has been read again.
      client.setQueryData([path, undefined], view);
      editing.discard();
      onClose();
      if (!base) router.push(policyHref(policy.name));
    },
  });
  // A read that was under way may bring one's own change before its reply, and that is no conflict.
  const conflicts = isBehind && !save.isPending;
  return (
    <FormDialog
      title={base ? `Save ${policy.name}` : `Create ${policy.name}`}
      description={policyInWords({ ...policy, unit: current?.unit })}
      submitLabel={base ? 'Save' : 'Create'}
      action={{ ...save, error: conflicts ? null : save.error }}
      disabled={conflicts || !ready}
      onClose={onClose}
    >
      {conflicts ? (
        <ConflictNotice
          current={current}
          editing={{
            ...editing,
            catchUp: () => {
              save.reset();
              editing.catchUp();
            },
          }}
        />
      ) : (
        <>
          <Diff before={saved} after={policy} />
          {saved && policy.secretKeys && !saved.secretKeys && (
            <Notice tone="warn">
              Its keys are hashed for good, in its overrides, history, usage and alerts.
            </Notice>
          )}
          {saved && changesPeriod(saved, policy) && (
            <Notice>
              Plans and overrides with a refill or period of their own keep their rates.
            </Notice>
          )}
          <DryRun preview={preview} />
        </>
      )}
      <DraftWarnings policy={policy} saved={saved} />
      <ReasonField {...draft.text('reason')} />
    </FormDialog>
  );
}
