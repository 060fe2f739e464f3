import type { ChangeReply, KeyReply } from '@spillway/contracts';
import type { ReactNode } from 'react';
import { api } from '../../data/api';
import { policyPath } from '../../data/routes';
import { FormDialog } from '../../ui/dialog';
import { Field, Select } from '../../ui/fields';
import { useDraft } from '../../ui/form';
import { KeyText } from '../../ui/key-text';
import { DryRun } from '../changes/change-preview';
import { ReasonField, useChange } from '../changes/use-change';
import { useLivePreview } from '../changes/use-preview';
import type { KeyRef } from './look-up-key';

const ACTIONS = {
  refill: {
    verb: 'Refill',
    done: 'Refilled',
    danger: false,
    consequence:
      'Its bucket becomes full now, so it can burst again at once. Its limit stays as it is.',
  },
  block: {
    verb: 'Block',
    done: 'Blocked',
    danger: true,
    consequence:
      'A block takes effect at once, on every instance. The key’s overrides are kept beneath it.',
  },
  unblock: {
    verb: 'Unblock',
    done: 'Unblocked',
    danger: false,
    consequence: 'This removes the key’s own blocks.',
  },
  erase: {
    verb: 'Erase',
    done: 'Erased',
    danger: true,
    consequence:
      'Its overrides, history, usage, alerts and bucket are deleted for good. This cannot be rolled back.',
  },
};

export type KeyAction = keyof typeof ACTIONS;

const BLOCK_SPANS = [
  { value: '', label: 'Until it is unblocked' },
  { value: '1h', label: 'For an hour' },
  { value: '24h', label: 'For a day' },
  { value: '7d', label: 'For a week' },
];

type KeyActionDialogProps = KeyRef & { action: KeyAction; onClose(): void };

export function KeyActionDialog({
  policy,
  keyName,
  action,
  onClose,
}: KeyActionDialogProps): ReactNode {
  const { verb, done, danger, consequence } = ACTIONS[action];
  const draft = useDraft({ expiresIn: '', reason: '' });
  const { expiresIn, reason } = draft.values;
  const key = <KeyText value={keyName} />;
  const path = policyPath(policy, `/keys/${action}`);
  const body = { key: keyName, expiresIn: expiresIn || undefined };
  const changesLimit = action !== 'refill';
  const { preview, ready, commit } = useLivePreview<KeyReply>(
    path,
    changesLimit ? body : undefined,
  );
  const run = useChange(
    () =>
      changesLimit ? commit(reason) : api.post<ChangeReply>(path, { params: { reason }, body }),
    {
      title: (
        <>
          {done} {key}
        </>
      ),
      policy,
      onDone: onClose,
    },
  );
  return (
    <FormDialog
      title={
        <>
          {verb} {key}
        </>
      }
      description={`In ${policy}`}
      submitLabel={verb}
      danger={danger}
      action={run}
      disabled={changesLimit && !ready}
      onClose={onClose}
    >
      <p>{consequence}</p>
      {action === 'block' && (
        <Field label="Lasts">
          <Select {...draft.choice('expiresIn')} options={BLOCK_SPANS} />
        </Field>
      )}
      <DryRun preview={preview} />
      <ReasonField {...draft.text('reason')} />
    </FormDialog>
  );
}
