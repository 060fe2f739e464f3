import {
  ALERT_SEVERITIES,
  describeAlertCondition,
  type AlertRule,
  type AlertRuleInput,
  type Channel,
} from '@spillway/contracts';
import type { ReactNode } from 'react';
import { api } from '../../../data/api';
import { useAction } from '../../../data/queries';
import { FormDialog } from '../../../ui/dialog';
import { Diff } from '../../../ui/diff';
import { Checkbox, Field, Input, Segmented } from '../../../ui/fields';
import { useDraft, type Draft } from '../../../ui/form';
import { Notice } from '../../../ui/notice';
import { ReasonField } from '../../changes/use-change';
import { SEVERITY_LABELS } from '../badges';
import { useChannels } from '../queries';
import { useBase } from '../use-base';
import { ManagedNotice } from '../../policies/managed';
import { ConditionFields } from './condition-fields';
import { draftOfRule, inputOf, KINDS, parseRule, type RuleDraft } from './rule-draft';

const SEVERITIES = ALERT_SEVERITIES.map((value) => ({ value, label: SEVERITY_LABELS[value] }));
const CONFLICT =
  'Somebody else has changed this rule. The changes below now start from their version. Save again to make them.';

export function RuleDialog({ rule, onClose }: { rule?: AlertRule; onClose(): void }): ReactNode {
  const draft = useDraft(draftOfRule(rule));
  const known = useChannels().data?.items;
  const channels = known ?? [];
  const [base, overBase] = useBase(rule, CONFLICT);
  // A channel that is deleted meanwhile has no box left to untick.
  const chosenIds = draft.values.channelIds.filter(
    (chosen) => known?.some(({ id }) => id === chosen) ?? true,
  );
  const parsed = parseRule({ ...draft.values, channelIds: chosenIds });
  const save = useAction(async () => {
    if (!parsed.success) throw parsed.error;
    const request = { body: parsed.data, params: { reason: draft.values.reason } };
    if (!base) return api.post('/alert-rules', request);
    return overBase(api.put(`/alert-rules/${base.id}`, { ...request, basedOn: base.version }));
  }, onClose);

  const shown = ({ channelIds, ...fields }: AlertRuleInput): object => ({
    ...fields,
    channels:
      channels
        .filter(({ id }) => channelIds.includes(id))
        .map(({ name }) => name)
        .join(', ') || undefined,
  });
  return (
    <FormDialog
      wide
      title={rule ? `Edit “${rule.name}”` : 'New alert rule'}
      submitLabel="Save rule"
      action={save}
      onClose={onClose}
    >
      {rule && <ManagedNotice section="alertRules" name={rule.name} />}
      <div className="flex flex-wrap gap-3">
        <Field label="Name" name="name" className="min-w-48 flex-1">
          <Input placeholder={KINDS[draft.values.kind].label} {...draft.text('name')} />
        </Field>
        <Field label="Severity" name="severity">
          <Segmented options={SEVERITIES} {...draft.choice('severity')} />
        </Field>
      </div>
      <ConditionFields draft={draft} />
      <Notice tone={parsed.success ? 'accent' : 'neutral'}>
        {parsed.success
          ? `${describeAlertCondition(parsed.data)}.`
          : 'Complete the fields to read the rule in words.'}
      </Notice>
      <ChannelChoice draft={draft} channels={channels} />
      {draft.values.kind !== 'quota' && <TimingFields draft={draft} />}
      {base && parsed.success && <Diff before={shown(inputOf(base))} after={shown(parsed.data)} />}
      {base && <ReasonField {...draft.text('reason')} />}
    </FormDialog>
  );
}

function ChannelChoice({
  draft,
  channels,
}: {
  draft: Draft<RuleDraft>;
  channels: Channel[];
}): ReactNode {
  const { channelIds } = draft.values;
  const choose = (id: string, chosen: boolean): void =>
    draft.set({
      channelIds: chosen ? [...channelIds, id] : channelIds.filter((other) => other !== id),
    });
  return (
    <fieldset className="min-w-0">
      <legend className="mb-1 text-xs font-medium">Channels</legend>
      <div className="flex flex-wrap gap-x-5 gap-y-1.5 wrap-anywhere">
        {channels.map(({ id, name }) => (
          <Checkbox
            key={id}
            checked={channelIds.includes(id)}
            onChange={(event) => choose(id, event.target.checked)}
          >
            {name}
          </Checkbox>
        ))}
      </div>
      {channelIds.length === 0 && (
        <p className="mt-1 text-xs text-muted">
          With no channel, its alerts show only in this console.
          {channels.length === 0 && ' An admin can add one under Channels.'}
        </p>
      )}
    </fieldset>
  );
}

function TimingFields({ draft }: { draft: Draft<RuleDraft> }): ReactNode {
  return (
    <>
      <div className="grid grid-cols-2 gap-3 sm:grid-cols-4">
        <Field label="Fire after" name="for" hint="Pending until then">
          <Input placeholder="At once" {...draft.text('for')} />
        </Field>
        <Field label="Resolve after" name="clearAfter" hint="Clear for this long">
          <Input placeholder="Up to 1m" {...draft.text('clearAfter')} />
        </Field>
        <Field label="Send updates every" name="groupEvery" hint="When keys come or go">
          <Input {...draft.text('groupEvery')} />
        </Field>
        <Field label="Remind every" name="repeatEvery" hint="While nothing changes">
          <Input {...draft.text('repeatEvery')} />
        </Field>
      </div>
      {KINDS[draft.values.kind].threshold && (
        <Checkbox
          checked={draft.values.onNoData === 'fire'}
          onChange={(event) => draft.set({ onNoData: event.target.checked ? 'fire' : 'hold' })}
        >
          Also alert when nothing reports on a policy
        </Checkbox>
      )}
    </>
  );
}
