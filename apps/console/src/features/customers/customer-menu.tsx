import type { ChangeReply, CustomerView } from '@spillway/contracts';
import { Eraser, Trash2 } from 'lucide-react';
import type { ReactNode } from 'react';
import { customerPath } from '../../data/routes';
import { useCan } from '../../data/session';
import { FormDialog } from '../../ui/dialog';
import { useOpenDialog } from '../../ui/dialog-host';
import { useDraft } from '../../ui/form';
import { Menu } from '../../ui/menu';
import { DryRun } from '../changes/change-preview';
import { ReasonField } from '../changes/use-change';
import { usePreview } from '../changes/use-preview';
import { titleOf } from './customer-link';
import { useCustomerChange } from './use-customer-change';

const REMOVALS = {
  delete: {
    verb: 'Delete',
    done: 'Deleted',
    consequence:
      'Its name, plan and billing anchor go. Its overrides, usage and statements stay, and history can roll this back.',
  },
  erase: {
    verb: 'Erase',
    done: 'Erased',
    consequence:
      'The customer, and its overrides, history, usage, statements, alerts and buckets in every policy whose keys are or were customers, are deleted for good. This cannot be rolled back.',
  },
};

interface RemovalProps {
  customer: CustomerView;
  /** Called before anything is read again. */
  onRemoved?(): void;
}

function RemovalDialog({
  customer,
  removal,
  onRemoved,
  onClose,
}: RemovalProps & { removal: keyof typeof REMOVALS; onClose(): void }): ReactNode {
  const { verb, done, consequence } = REMOVALS[removal];
  const erases = removal === 'erase';
  const draft = useDraft({ reason: '' });
  const { preview, ready, commit } = usePreview<ChangeReply>(
    customerPath(customer.id, erases ? '/erase' : ''),
    erases ? {} : { method: 'delete', basedOn: customer.version },
  );
  const remove = useCustomerChange(
    () => commit(draft.values.reason),
    `${done} ${titleOf(customer)}`,
    () => {
      onClose();
      onRemoved?.();
    },
  );
  return (
    <FormDialog
      danger
      title={`${verb} ${titleOf(customer)}?`}
      submitLabel={verb}
      action={remove}
      disabled={!ready}
      onClose={onClose}
    >
      <p>{consequence}</p>
      <DryRun preview={preview} />
      <ReasonField {...draft.text('reason')} />
    </FormDialog>
  );
}

export function CustomerMenu({ size, ...props }: RemovalProps & { size?: 'sm' }): ReactNode {
  const open = useOpenDialog();
  const ask = (removal: keyof typeof REMOVALS) => (): void =>
    open((close) => <RemovalDialog {...props} removal={removal} onClose={close} />);
  return (
    <Menu
      size={size}
      label={`Actions for ${titleOf(props.customer)}`}
      items={[
        { label: 'Delete', icon: Trash2, danger: true, onSelect: ask('delete') },
        useCan('admin') && {
          label: 'Erase all its data',
          icon: Eraser,
          danger: true,
          onSelect: ask('erase'),
        },
      ]}
    />
  );
}
