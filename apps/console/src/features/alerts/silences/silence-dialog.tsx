import { silenceInputSchema, type Silence } from '@spillway/contracts';
import type { ReactNode } from 'react';
import { api } from '../../../data/api';
import { useAction } from '../../../data/queries';
import { FormDialog } from '../../../ui/dialog';
import { Field, Input, Segmented } from '../../../ui/fields';
import { useDraft } from '../../../ui/form';
import { formatTime } from '../../../ui/format';
import { Notice } from '../../../ui/notice';
import { useToast } from '../../../ui/toasts';
import { PolicySelect } from '../../policies/policy-select';
import { RuleSelect } from '../filters';

const MATCHES = [
  { value: 'exact', label: 'Exact' },
  { value: 'prefix', label: 'Prefix' },
] as const;

interface SilenceDialogProps {
  initial?: Partial<Pick<Silence, 'ruleId' | 'policy' | 'key'>>;
  onClose(): void;
}

export function SilenceDialog({ initial, onClose }: SilenceDialogProps): ReactNode {
  const toast = useToast();
  const draft = useDraft({
    ruleId: initial?.ruleId ?? '',
    policy: initial?.policy ?? '',
    key: initial?.key ?? '',
    match: 'exact' as Silence['match'],
    startsAt: '',
    duration: '2h',
    note: '',
  });
  const { ruleId, policy, key, startsAt } = draft.values;
  const save = useAction(
    async () => {
      const body = silenceInputSchema.parse({
        ...draft.values,
        ruleId: ruleId || undefined,
        policy: policy || undefined,
        key: key || undefined,
        startsAt: startsAt ? new Date(startsAt).toISOString() : undefined,
      });
      return api.post<Silence>('/silences', { body });
    },
    (silence) => {
      const from = silence.state === 'scheduled' ? ` from ${formatTime(silence.startsAt)}` : '';
      toast({ title: `Silenced${from} until ${formatTime(silence.endsAt)}` });
      onClose();
    },
  );
  return (
    <FormDialog
      title="Silence alerts"
      description="They still show here, but no message names them. An open incident is still closed when they end."
      submitLabel="Silence"
      action={save}
      onClose={onClose}
    >
      <div className="grid grid-cols-2 gap-3">
        <Field label="Duration" name="duration" hint="Such as 30m, 2h or 7d">
          <Input {...draft.text('duration')} />
        </Field>
        <Field label="Start" name="startsAt" hint="Now, if left empty">
          <Input type="datetime-local" {...draft.text('startsAt')} />
        </Field>
        <Field label="Rule" name="ruleId">
          <RuleSelect {...draft.choice('ruleId')} />
        </Field>
        <Field label="Policy" name="policy">
          <PolicySelect {...draft.choice('policy')} />
        </Field>
        <Field label="Key" name="key">
          <Input placeholder="Every key" {...draft.text('key')} />
        </Field>
        <Field label="Match" name="match">
          <Segmented options={MATCHES} {...draft.choice('match')} />
        </Field>
      </div>
      <Field label="Note" name="note">
        <Input placeholder="Why, for whoever is on call next" {...draft.text('note')} />
      </Field>
      {!ruleId && !policy && <Notice tone="warn">This silences every alert.</Notice>}
    </FormDialog>
  );
}
