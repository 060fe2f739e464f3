import type { CustomerView, SavedCustomer } from '@spillway/contracts';
import { useQuery } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { api } from '../../data/api';
import { customerPath } from '../../data/routes';
import { Dialog, FormDialog } from '../../ui/dialog';
import { Field, Input, Select } from '../../ui/fields';
import { useDraft, type Draft } from '../../ui/form';
import { ErrorState } from '../../ui/states';
import { DryRun } from '../changes/change-preview';
import { ReasonField } from '../changes/use-change';
import { useLivePreview } from '../changes/use-preview';
import { draftOfCustomer, parseCustomer, type CustomerDraft } from './customer-draft';
import { titleOf } from './customer-link';
import { useCustomerChange } from './use-customer-change';
import { usePlans } from './use-plans';

interface CustomerDialogProps {
  /** None for a new one. */
  customer?: CustomerView;
  /** The plan to start from, in place of its own. */
  plan?: string;
  onClose(): void;
}

export function CustomerDialog({ customer, plan, onClose }: CustomerDialogProps): ReactNode {
  const shown = draftOfCustomer(customer);
  const draft = useDraft({ ...shown, plan: plan ?? shown.plan, reason: '' });
  const parsed = parseCustomer(draft.values, shown);
  const { id, ...fields } = parsed.data ?? {};
  const { preview, ready, commit } = useLivePreview<SavedCustomer>(
    customerPath(draft.values.id),
    parsed.data,
    customer ? { method: 'patch' } : { method: 'put', basedOn: null },
  );
  const save = useCustomerChange(
    async () => {
      if (!parsed.success) throw parsed.error;
      return commit(draft.values.reason);
    },
    `Saved ${titleOf(draft.values)}`,
    onClose,
  );
  return (
    <FormDialog
      title={customer ? `Edit ${titleOf(customer)}` : 'Add a customer'}
      submitLabel="Save customer"
      action={save}
      disabled={parsed.success && !ready}
      onClose={onClose}
    >
      {!customer && (
        <Field label="Id" name="id" hint="The key that services pass, compared exactly.">
          <Input data-autofocus {...draft.text('id')} />
        </Field>
      )}
      <div className="grid gap-3 sm:grid-cols-2">
        <Field label="Name" name="name">
          <Input placeholder="Optional" {...draft.text('name')} />
        </Field>
        <PlanField draft={draft} />
      </div>
      <Field
        label="Billing anchor"
        name="billingAnchor"
        hint="Monthly quotas run from this day and time, in your time zone. Empty: calendar months."
      >
        <Input type="datetime-local" {...draft.text('billingAnchor')} />
      </Field>
      <div className="grid gap-3 sm:grid-cols-2">
        <Field label="Note" name="note">
          <Input placeholder="Optional. Never sent to services." {...draft.text('note')} />
        </Field>
        <ReasonField data-autofocus={plan !== undefined || undefined} {...draft.text('reason')} />
      </div>
      {Object.keys(fields).length > 0 && <DryRun preview={preview} />}
    </FormDialog>
  );
}

function PlanField({
  draft,
}: {
  draft: Pick<Draft<CustomerDraft>, 'text' | 'choice' | 'values'>;
}): ReactNode {
  const plans = usePlans().data?.plans.map(({ name }) => name);
  const options = [...new Set(['', ...(plans ?? []), draft.values.plan])].map((value) => ({
    value,
    label: value || 'None',
  }));
  return (
    <Field label="Plan" name="plan">
      {plans ? (
        <Select options={options} {...draft.choice('plan')} />
      ) : (
        <Input placeholder="None" {...draft.text('plan')} />
      )}
    </Field>
  );
}

/** The same, for a customer of which only the id is at hand. */
export function ChangePlanDialog({
  id,
  ...props
}: {
  id: string;
  plan: string;
  onClose(): void;
}): ReactNode {
  const { data, error, refetch } = useQuery({
    queryKey: ['customer to edit', id],
    queryFn: ({ signal }) => api.get<CustomerView>(customerPath(id), { signal }),
    gcTime: 0,
  });
  if (!error) return data && <CustomerDialog customer={data} {...props} />;
  return (
    <Dialog title="Change plan" onClose={props.onClose}>
      <ErrorState error={error} retry={refetch} />
    </Dialog>
  );
}
