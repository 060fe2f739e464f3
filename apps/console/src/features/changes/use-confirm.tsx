import type { ReactNode } from 'react';
import { useAction } from '../../data/queries';
import { FormDialog } from '../../ui/dialog';
import { useOpenDialog } from '../../ui/dialog-host';

interface Confirmation {
  title: string;
  /** What will happen, and whether it can be undone. */
  consequence: ReactNode;
  notice?: ReactNode;
  submitLabel: string;
  run(): Promise<unknown>;
}

function ConfirmDialog({
  consequence,
  notice,
  run,
  ...props
}: Confirmation & { onClose(): void }): ReactNode {
  const action = useAction(run, props.onClose);
  return (
    <FormDialog danger action={action} {...props}>
      <p className="wrap-anywhere">{consequence}</p>
      {notice}
    </FormDialog>
  );
}

/** Asks before a destructive call. A refusal by the server shows in the dialog. */
export function useConfirm(): (confirmation: Confirmation) => void {
  const open = useOpenDialog();
  return (confirmation) => open((close) => <ConfirmDialog {...confirmation} onClose={close} />);
}
