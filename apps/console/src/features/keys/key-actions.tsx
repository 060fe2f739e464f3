import type { Cause, PolicyView } from '@spillway/contracts';
import { Ban, CircleCheck, Droplets, Eraser, Layers, Pencil, Send, TrendingUp } from 'lucide-react';
import type { ReactNode } from 'react';
import { policyHref } from '../../data/routes';
import { useCan } from '../../data/session';
import { Button, LinkButton } from '../../ui/button';
import { useOpenDialog } from '../../ui/dialog-host';
import { Menu } from '../../ui/menu';
import type { OverrideDraft } from '../overrides/override-draft';
import { KeyActionDialog, type KeyAction } from './key-action-dialog';
import { KeyLimitDialog, exactOverrides, raiseOf } from './key-limit-dialog';
import type { KeyLimits, KeyRef } from './look-up-key';
import { mainShortageOf } from './raise';
import { TestCallDialog } from './test-call-dialog';

interface KeyActionsProps {
  policy: PolicyView;
  lookup: KeyLimits;
  target: KeyRef;
  /** Why its calls were limited in the page's range. */
  causes: Cause[];
}

export function KeyActions({ policy, lookup, target, causes }: KeyActionsProps): ReactNode {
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
  const isRaised = lookup.override?.match === 'exact' && lookup.override.expiresAt !== undefined;
  const raise = raiseOf(lookup.limit, isRaised ? lookup.beneath[0]?.limit : undefined);
  const shortage = mainShortageOf(causes);
  const lacksSlots = shortage === 'concurrency' && policy.maxConcurrent !== undefined;

  return (
    <>
      {ownBlock && (
        <Button variant="primary" icon={CircleCheck} onClick={() => act('unblock')}>
          Unblock
        </Button>
      )}
      {!lookup.blocked && lacksSlots && isOperator && (
        <LinkButton variant="primary" href={policyHref(policy.name, { tab: 'edit' })}>
          Allow more at once
        </LinkButton>
      )}
      {!lookup.blocked && (
        <Button
          variant={shortage === 'tokens' ? 'primary' : 'secondary'}
          icon={TrendingUp}
          onClick={() => edit(raise)}
        >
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
