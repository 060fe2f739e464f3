import { partialLimitSchema, type OverrideView, type Policy } from '@spillway/contracts';
import type { ReactNode } from 'react';
import { FormDialog } from '../../ui/dialog';
import { Field, Input, Select } from '../../ui/fields';
import { useDraft } from '../../ui/form';
import { plural } from '../../ui/format';
import { DryRun } from '../changes/change-preview';
import { ReasonField, useChange } from '../changes/use-change';
import { LimitInputs, limitFrom, typedLimit } from '../limits/limit-fields';
import { planOptions } from './override-dialog';
import { useOverrideEdits } from './use-override-edits';

interface BulkEditDialogProps {
  policy: Policy;
  overrides: OverrideView[];
  onDone(): void;
  onClose(): void;
}

export function BulkEditDialog({ policy, overrides, ...props }: BulkEditDialogProps): ReactNode {
  const draft = useDraft({ ...typedLimit({}), plan: '', note: '', reason: '' });
  const { plan, note, reason } = draft.values;
  const isQuota = policy.resets !== undefined;
  const limit = partialLimitSchema.safeParse(plan ? {} : limitFrom(draft.values, isQuota));
  const fields = { ...limit.data, plan: plan || undefined, note: note || undefined };
  const isTyped = limit.success && Object.values(fields).some((value) => value !== undefined);
  const { preview, ready, commit } = useOverrideEdits(
    policy.name,
    isTyped ? { edit: overrides.map(({ id }) => ({ id, ...fields })) } : undefined,
  );
  const changed = preview.data?.updated ?? 0;

  const save = useChange(
    async () => {
      if (!limit.success) throw limit.error;
      return commit(reason);
    },
    {
      title: `Changed ${plural(changed, 'override')}`,
      policy: policy.name,
      onDone: () => {
        props.onDone();
        props.onClose();
      },
    },
  );
  const plans = planOptions(policy);
  return (
    <FormDialog
      title={`Edit ${plural(overrides.length, 'override')}`}
      description="A field left blank stays as it is in each."
      submitLabel="Save changes"
      action={save}
      disabled={limit.success && (!ready || changed === 0)}
      onClose={props.onClose}
    >
      {plans.length > 0 && (
        <Field label="Move to plan">
          <Select {...draft.choice('plan')} options={[{ value: '', label: 'No' }, ...plans]} />
        </Field>
      )}
      {!plan && <LimitInputs draft={draft} isQuota={isQuota} />}
      <div className="grid gap-3 sm:grid-cols-2">
        <Field label="Note">
          <Input {...draft.text('note')} />
        </Field>
        <ReasonField {...draft.text('reason')} />
      </div>
      <DryRun preview={preview} />
    </FormDialog>
  );
}
