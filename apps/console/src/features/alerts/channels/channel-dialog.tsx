import { channelInputSchema, type Channel, type ChannelType } from '@spillway/contracts';
import { useState, type ReactNode } from 'react';
import { api } from '../../../data/api';
import { useAction } from '../../../data/queries';
import { Button } from '../../../ui/button';
import { FormDialog } from '../../../ui/dialog';
import { Checkbox, Field, Input, Select } from '../../../ui/fields';
import { useDraft, type Draft } from '../../../ui/form';
import { useToast } from '../../../ui/toasts';
import { useRules } from '../queries';
import { inputOf } from '../rules/rule-draft';
import { useBase } from '../use-base';
import {
  CHANNEL_FORMS,
  channelFields,
  draftOfChannel,
  isSecret,
  newSigningSecret,
  type ChannelDraft,
  type ChannelField,
} from './channel-forms';

const TYPES = Object.entries(CHANNEL_FORMS).map(([value, { label }]) => ({
  value: value as ChannelType,
  label,
}));
const CONFLICT =
  'Somebody else has changed this channel. Save again to replace their version with what is typed here.';

export function ChannelDialog({
  channel,
  onClose,
}: {
  channel?: Channel;
  onClose(): void;
}): ReactNode {
  const toast = useToast();
  const [type, setType] = useState(channel?.type ?? 'slack');
  const [adopt, setAdopt] = useState(true);
  const draft = useDraft(draftOfChannel(channel));
  const [base, overBase] = useBase(channel, CONFLICT);
  const unheard = (useRules().data?.items ?? []).filter(
    (rule) => rule.enabled && rule.kind !== 'quota' && rule.channelIds.length === 0,
  );

  async function create(): Promise<void> {
    const { id } = await api.post<Channel>('/channels', {
      body: channelInputSchema.parse(channelFields(type, draft.values, false)),
    });
    for (const rule of adopt ? unheard : []) {
      await api
        .put(`/alert-rules/${rule.id}`, {
          body: { ...inputOf(rule), channelIds: [id] },
          basedOn: rule.version,
        })
        .catch((error: Error) =>
          toast({ title: `Saved, but not added to “${rule.name}”`, detail: error.message }),
        );
    }
  }
  const update = ({ id, version }: Channel): Promise<unknown> =>
    overBase(
      api.patch(`/channels/${id}`, {
        body: channelFields(type, draft.values, true),
        basedOn: version,
      }),
    );
  const save = useAction(() => (base ? update(base) : create()), onClose);

  return (
    <FormDialog
      title={channel ? `Edit “${channel.name}”` : 'New channel'}
      submitLabel="Save channel"
      action={save}
      onClose={onClose}
    >
      <div className="grid grid-cols-2 gap-3">
        <Field label="Type" name="type">
          <Select<ChannelType>
            options={TYPES}
            value={type}
            onChange={setType}
            disabled={channel !== undefined}
          />
        </Field>
        <Field label="Name" name="name">
          <Input
            placeholder={CHANNEL_FORMS[type].label}
            value={draft.values.name ?? ''}
            onChange={(event) => draft.set({ name: event.target.value })}
          />
        </Field>
        {CHANNEL_FORMS[type].fields.map((field) => (
          <Setting
            key={field.name}
            field={field}
            draft={draft}
            saved={base?.secretsSet.some((name) => name === field.name) ?? false}
          />
        ))}
      </div>
      {!channel && unheard.length > 0 && (
        <Checkbox checked={adopt} onChange={(event) => setAdopt(event.target.checked)}>
          Use it for{' '}
          {unheard.length === 1
            ? `“${unheard[0]!.name}”, which tells`
            : `the ${unheard.length} rules that tell`}{' '}
          nobody yet
        </Checkbox>
      )}
    </FormDialog>
  );
}

interface SettingProps {
  field: ChannelField;
  draft: Draft<ChannelDraft>;
  /** The server holds a secret for it. */
  saved: boolean;
}

function Setting({ field, draft, saved }: SettingProps): ReactNode {
  const { name, options } = field;
  const value = draft.values[name];
  const set = (text: string | null): void => draft.set({ [name]: text });
  const isKept = saved && value !== null;
  return (
    <Field
      label={field.label}
      name={name}
      hint={field.hint}
      className={field.half ? undefined : 'col-span-2'}
    >
      {options ? (
        <Select options={options} value={value ?? options[0]!.value} onChange={set} />
      ) : (
        <div className="flex gap-2">
          <Input
            className="flex-1"
            type={isSecret(name) && name !== 'url' && name !== 'secret' ? 'password' : 'text'}
            autoComplete={isSecret(name) ? 'new-password' : 'off'}
            placeholder={isKept ? 'Saved. Type to replace it.' : field.placeholder}
            value={value ?? ''}
            onChange={(event) => set(event.target.value)}
          />
          {name === 'secret' && <Button onClick={() => set(newSigningSecret())}>Generate</Button>}
          {field.removable && isKept && (
            <Button aria-label={`Remove ${field.label}`} onClick={() => set(null)}>
              Remove
            </Button>
          )}
        </div>
      )}
    </Field>
  );
}
