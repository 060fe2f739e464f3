import type { PolicyView } from '@spillway/contracts';
import { Ban, CircleCheck, Droplets, Eraser, Layers, Pencil, Send, TrendingUp } from 'lucide-react';
import type { ReactNode } from 'react';
import { useCan } from '../../data/session';
import { Button } from '../../ui/button';
import { useOpenDialog } from '../../ui/dialog-host';
import { Menu } from '../../ui/menu';
import type { OverrideDraft } from '../overrides/override-draft';
import { KeyActionDialog, type KeyAction } from './key-action-dialog';
import { KeyLimitDialog, exactOverrides, raiseOf } from './key-limit-dialog';
import type { KeyLimits, KeyRef } from './look-up-key';
import { TestCallDialog } from './test-call-dialog';

interface KeyActionsProps {
  policy: PolicyView;
  lookup: KeyLimits;
  target: KeyRef;
}

export function KeyActions({ policy, lookup, target }: KeyActionsProps): ReactNode {
  const open = useOpenDialog();
  const isAdmin = useCan('admin');
  const isOperator = useCan('operator');
  if (!useCan('support')) return null;

  const edit = (preset?: Partial<OverrideDraft>): void =>
    open((close) => <KeyLimitDialog {...target} preset={preset} onClose={close} />);
  const act = (action: KeyAction): void =>
    open((close) => <KeyActionDialog {...target} action={action} onClose={close} />);
  const [firstPlan] = Object.keys(policy.plans);
  const ownBlock = exactOverrides(lookup).some((override) => override.capacity === 0);

  return (
    <>
      {ownBlock && (
        <Button variant="primary" icon={CircleCheck} onClick={() => act('unblock')}>
          Unblock
        </Button>
      )}
      {!lookup.blocked && (
        <Button variant="primary" icon={TrendingUp} onClick={() => edit(raiseOf(lookup.limit))}>
          Raise for an hour
        </Button>
      )}
      {isOperator && (
        <Button icon={Pencil} onClick={() => edit()}>
          Change limit
        </Button>
      )}
      <Menu
        label="More actions"
        items={[
          isOperator &&
            firstPlan !== undefined && {
              label: 'Change plan',
              icon: Layers,
              onSelect: () =>
                edit({ plan: lookup.plan ?? firstPlan, lasts: 'permanent', note: '' }),
            },
          { label: 'Refill now', icon: Droplets, onSelect: () => act('refill') },
          isOperator && {
            label: 'Send a test call',
            icon: Send,
            onSelect: () =>
              open((close) => <TestCallDialog policy={policy} lookup={lookup} onClose={close} />),
          },
          !ownBlock && { label: 'Block', icon: Ban, danger: true, onSelect: () => act('block') },
          isAdmin && {
            label: 'Erase its data',
            icon: Eraser,
            danger: true,
            onSelect: () => act('erase'),
          },
        ]}
      />
    </>
  );
}
