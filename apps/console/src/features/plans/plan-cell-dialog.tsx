import {
  labelSchema,
  partialLimitSchema,
  type PlansEdit,
  type PlansTable,
} from '@spillway/contracts';
import { useState, type ReactNode } from 'react';
import { z } from 'zod';
import { FormDialog } from '../../ui/dialog';
import { Checkbox, Field, Input, Select } from '../../ui/fields';
import { useDraft } from '../../ui/form';
import { LimitInputs, limitFrom, typedLimit } from '../limits/limit-fields';

export type PlanEdit = PlansEdit['edits'][number];

interface PlanCellDialogProps {
  table: PlansTable;
  /** None for a new plan. */
  cell?: PlanEdit;
  onStage(edit: PlanEdit): void;
  onClose(): void;
}

/** One plan in one policy. It saves nothing: its edit joins the others, for one review. */
export function PlanCellDialog({ table, cell, onStage, onClose }: PlanCellDialogProps): ReactNode {
  const draft = useDraft({
    ...typedLimit(cell?.fields ?? {}),
    plan: cell?.plan ?? '',
    policy: cell?.policy ?? table.policies[0]!.name,
    removes: false,
  });
  const [error, setError] = useState<Error | null>(null);
  const { policy, plan, removes } = draft.values;
  const { limit } = table.policies.find(({ name }) => name === policy)!;
  const isQuota = limit.resets !== undefined;

  function stage(): void {
    const isNew = (name: string): boolean =>
      cell !== undefined || table.plans.every((other) => other.name !== name);
    const named = z
      .object({ plan: labelSchema.refine(isNew, 'is taken') })
      .safeParse({ plan: plan.trim() });
    const fields = partialLimitSchema.safeParse(removes ? {} : limitFrom(draft.values, isQuota));
    if (!named.success || !fields.success) return setError((named.error ?? fields.error)!);
    onStage({ policy, plan: named.data.plan, fields: removes ? null : fields.data });
    onClose();
  }

  return (
    <FormDialog
      title={cell ? `Plan ${plan} in ${policy}` : 'Add a plan'}
      description="Nothing is saved until you review all your edits."
      submitLabel="Add to the review"
      action={{ mutate: stage, isPending: false, error }}
      onClose={onClose}
    >
      {!cell && (
        <div className="grid grid-cols-2 gap-3">
          <Field label="Name" name="plan">
            <Input data-autofocus {...draft.text('plan')} />
          </Field>
          <Field label="First policy" hint="The table then offers the others.">
            <Select
              options={table.policies.map(({ name }) => ({ value: name, label: name }))}
              {...draft.choice('policy')}
            />
          </Field>
        </div>
      )}
      {!removes && (
        <LimitInputs draft={draft} isQuota={isQuota} inherited={limit} focused={Boolean(cell)} />
      )}
      {cell?.fields && (
        <Checkbox
          checked={removes}
          onChange={({ target }) => draft.set({ removes: target.checked })}
        >
          Remove it from this policy, which then treats its customers as having no plan
        </Checkbox>
      )}
    </FormDialog>
  );
}
