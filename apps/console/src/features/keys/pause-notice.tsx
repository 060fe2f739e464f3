import type { KeyPause } from '@spillway/contracts';
import { Play } from 'lucide-react';
import type { ReactNode } from 'react';
import { api } from '../../data/api';
import { useAction, useApi } from '../../data/queries';
import { policyPath } from '../../data/routes';
import { useCan } from '../../data/session';
import { Button } from '../../ui/button';
import { FormDialog } from '../../ui/dialog';
import { useOpenDialog } from '../../ui/dialog-host';
import { useDraft } from '../../ui/form';
import { formatDuration } from '../../ui/format';
import { KeyText } from '../../ui/key-text';
import { Notice } from '../../ui/notice';
import { useClock } from '../../ui/time';
import { useToast } from '../../ui/toasts';
import { ReasonField } from '../changes/use-change';
import type { KeyRef } from './look-up-key';

export function PauseNotice({
  isEnforced,
  ...target
}: KeyRef & { isEnforced: boolean }): ReactNode {
  const open = useOpenDialog();
  const mayLift = useCan('support');
  const until = useApi<KeyPause>(
    policyPath(target.policy, '/keys/pause'),
    { key: target.keyName },
    { topics: ['usage', 'policies'], everyMs: 2000 },
  ).data?.until;
  const left = useClock((nowMs) => {
    const leftMs = until ? Date.parse(until) - nowMs : 0;
    return leftMs > 0 && formatDuration(Math.ceil(leftMs / 1000) * 1000);
  });
  if (!left) return null;
  const lift = (): void => open((close) => <LiftDialog {...target} onClose={close} />);
  return (
    <Notice
      tone="warn"
      title={`Paused for another ${left}`}
      action={
        mayLift && (
          <Button icon={Play} onClick={lift}>
            Lift the pause
          </Button>
        )
      }
    >
      A service paused this key, as it does when a provider asks it to wait.{' '}
      {isEnforced
        ? 'Until then no call passes, on any instance.'
        : 'The policy does not enforce, so calls still pass.'}
    </Notice>
  );
}

function LiftDialog({ policy, keyName, onClose }: KeyRef & { onClose(): void }): ReactNode {
  const toast = useToast();
  const draft = useDraft({ reason: '' });
  const key = <KeyText value={keyName} />;
  const run = useAction(
    () =>
      api.post<KeyPause>(policyPath(policy, '/keys/resume'), {
        params: { reason: draft.values.reason },
        body: { key: keyName },
      }),
    () => {
      toast({ title: <>Lifted the pause of {key}</> });
      onClose();
    },
  );
  return (
    <FormDialog
      title={<>Lift the pause of {key}</>}
      description={`In ${policy}`}
      submitLabel="Lift the pause"
      action={run}
      onClose={onClose}
    >
      <p>
        Calls that wait go ahead at once. If the provider still refuses them, a service may pause
        the key again.
      </p>
      <ReasonField {...draft.text('reason')} />
    </FormDialog>
  );
}
