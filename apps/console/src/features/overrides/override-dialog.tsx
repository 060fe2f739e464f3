import {
  limitInBrief,
  resolveTerms,
  type LimitEffect,
  type OverridesDiff,
  type Policy,
  type WhatIfInput,
} from '@spillway/contracts';
import type { ReactNode } from 'react';
import { useCan } from '../../data/session';
import { FormDialog } from '../../ui/dialog';
import { Diff } from '../../ui/diff';
import { Field, Input, Select } from '../../ui/fields';
import { useDraft, type Draft } from '../../ui/form';
import { KeyText } from '../../ui/key-text';
import { DryRun } from '../changes/change-preview';
import { ownFields } from '../changes/override-changes';
import { ReasonField, useChange } from '../changes/use-change';
import { LimitInputs } from '../limits/limit-fields';
import { WhatIf } from '../tuning/what-if';
import {
  changesLimit,
  draftOfOverride,
  parseEdit,
  type Edited,
  type Lasts,
  type OverrideDraft,
} from './override-draft';
import { useOverrideEdits } from './use-override-edits';

interface OverrideDialogProps {
  policy: Policy;
  /** With no key in it, the dialog asks for one. */
  initial: OverrideDraft;
  /** The override that saving the form as it stands would change. With none, it makes a new one. */
  edits?(draft: OverrideDraft): Edited | undefined;
  description?: ReactNode;
  onClose(): void;
}

export function OverrideDialog({ policy, initial, ...props }: OverrideDialogProps): ReactNode {
  const draft = useDraft(initial);
  const { key, note, reason } = draft.values;
  const edited = props.edits?.(draft.values);
  const parsed = parseEdit(draft.values, policy, edited);
  const saysNothing = !edited && !note && !changesLimit(draft.values, draftOfOverride({}));
  const body = parsed.success && !saysNothing ? { edit: [parsed.data] } : undefined;
  const { preview, ready, commit } = useOverrideEdits(policy.name, body);

  async function submit(): Promise<OverridesDiff> {
    if (!parsed.success) throw parsed.error;
    if (saysNothing) throw new Error('Give it a plan, a limit or a note.');
    return commit(reason);
  }
  const save = useChange(submit, {
    title: policy.secretKeys ? (
      'Limit saved'
    ) : (
      <>
        Limit saved for <KeyText value={key} />
      </>
    ),
    policy: policy.name,
    onDone: props.onClose,
  });
  const [first] = preview.data?.changes ?? [];
  const [before, after] = [first?.before, preview.data?.changes.at(-1)?.after];

  return (
    <FormDialog
      title={
        initial.key ? (
          <>
            Limit for <KeyText value={key} />
            {initial.match === 'prefix' && '…'}
          </>
        ) : (
          'Add an override'
        )
      }
      description={props.description ?? `In ${policy.name}`}
      submitLabel="Save limit"
      action={save}
      disabled={body && !ready}
      onClose={props.onClose}
    >
      {!initial.key && <KeyInputs draft={draft} secret={policy.secretKeys} />}
      <LimitChoice draft={draft} policy={policy} isNew={!edited} />
      <LastsInputs draft={draft} canKeepExpiry={initial.lasts === 'unchanged'} />
      <div className="grid gap-3 sm:grid-cols-2">
        <Field label="Note" name="note">
          <Input placeholder="Optional. Shown with the key." {...draft.text('note')} />
        </Field>
        <ReasonField {...draft.text('reason')} />
      </div>
      {before && after && <Diff before={ownFields(before)} after={ownFields(after)} />}
      <DryRun preview={preview} />
      <WhatIf
        policy={policy.name}
        proposal={ready ? replayOf(preview.data!.change.effects[0]) : undefined}
      />
    </FormDialog>
  );
}

/** What will be in force is what is replayed, which under a block or a raise is not what was typed. */
function replayOf(effect: LimitEffect | undefined): Pick<WhatIfInput, 'override'> | undefined {
  if (!effect?.after) return undefined;
  const { resets, capacity, ...rate } = effect.after.phases[0]!.limit;
  const match = effect.subject === 'prefix' ? 'prefix' : 'exact';
  return { override: { key: effect.name, match, capacity, ...(!resets && rate) } };
}

type Inputs = { draft: Draft<OverrideDraft> };

function KeyInputs({ draft, secret }: Inputs & { secret: boolean }): ReactNode {
  return (
    <div className="flex gap-3">
      <Field
        label="Key"
        name="key"
        className="flex-1"
        hint={secret && 'Paste the secret or its hash. Only the hash is stored.'}
      >
        <Input {...draft.text('key')} />
      </Field>
      <Field label="Match" name="match">
        <Select
          {...draft.choice('match')}
          options={[
            { value: 'exact', label: 'This key only' },
            { value: 'prefix', label: 'Keys that start so' },
          ]}
        />
      </Field>
    </div>
  );
}

export function planOptions(policy: Policy): { value: string; label: string }[] {
  return Object.keys(policy.plans).map((plan) => ({
    value: plan,
    label: `${plan}: ${limitInBrief(resolveTerms(policy, undefined, plan))}`,
  }));
}

function LimitChoice({
  draft,
  policy,
  isNew,
}: Inputs & { policy: Policy; isNew: boolean }): ReactNode {
  const plans = planOptions(policy);
  return (
    <>
      {plans.length > 0 && (
        <Field label="Plan" name="plan">
          <Select
            {...draft.choice('plan')}
            options={[{ value: '', label: 'None: a limit of its own' }, ...plans]}
          />
        </Field>
      )}
      {!draft.values.plan && (
        <LimitInputs
          draft={draft}
          isQuota={policy.resets !== undefined}
          inherited={isNew ? 'As it is' : policy}
          focused={draft.values.key !== ''}
        />
      )}
    </>
  );
}

const LASTS: { value: Lasts; label: string }[] = [
  { value: 'unchanged', label: 'As long as it does now' },
  { value: 'permanent', label: 'Until it is changed' },
  { value: '1h', label: 'For an hour' },
  { value: '24h', label: 'For a day' },
  { value: '7d', label: 'For a week' },
  { value: 'until', label: 'Until a set time' },
];

function LastsInputs({ draft, canKeepExpiry }: Inputs & { canKeepExpiry: boolean }): ReactNode {
  const { lasts } = draft.values;
  const mayBePermanent = useCan('operator');
  const options = LASTS.slice(canKeepExpiry ? 0 : 1).filter(
    ({ value }) => mayBePermanent || value !== 'permanent',
  );
  return (
    <div className="flex flex-wrap gap-3">
      <Field label="Lasts" className="flex-1">
        <Select {...draft.choice('lasts')} options={options} />
      </Field>
      {lasts === 'until' && (
        <Field label="End" name="expiresAt" hint="In your time zone." className="flex-1">
          <Input type="datetime-local" {...draft.text('until')} />
        </Field>
      )}
    </div>
  );
}
