import { ALERT_KINDS } from '@spillway/contracts';
import type { ReactNode } from 'react';
import { Field, Input, Select } from '../../../ui/fields';
import type { Draft } from '../../../ui/form';
import { PolicySelect } from '../../policies/policy-select';
import { KINDS, startOfKind, type RuleDraft } from './rule-draft';

const KIND_OPTIONS = ALERT_KINDS.map((value) => ({ value, label: KINDS[value].label }));
const PERCENTILES = ['50', '90', '95', '99'].map((value) => ({ value, label: `p${value}` }));
const WATCHES = [
  { value: 'keys', label: 'Each key' },
  { value: 'prefix', label: 'Keys with a prefix' },
  { value: 'key', label: 'One key' },
  { value: 'policy', label: 'All traffic together' },
] as const;

/** What a rule watches, and when it is met. */
export function ConditionFields({ draft }: { draft: Draft<RuleDraft> }): ReactNode {
  const { kind, watch } = draft.values;
  const { threshold, floor } = KINDS[kind];
  const isQuota = kind === 'quota';
  const watchFor = (next: RuleDraft['kind']): RuleDraft['watch'] => {
    if (next === 'quota' && watch === 'policy') return 'keys';
    return next === 'jump-after-change' && watch === 'keys' ? 'policy' : watch;
  };
  const watches = WATCHES.filter(({ value }) => !isQuota || value !== 'policy');
  return (
    <div className="grid grid-cols-2 gap-3 sm:grid-cols-4">
      <Field label="Condition" name="kind" className="col-span-2">
        <Select
          value={kind}
          options={KIND_OPTIONS}
          onChange={(next) => draft.set({ ...startOfKind(next), watch: watchFor(next) })}
        />
      </Field>
      <Field label="Policy" name="policy">
        <PolicySelect {...draft.choice('policy')} />
      </Field>
      {threshold && (
        <>
          <Field label="Watch" name="per">
            <Select options={watches} {...draft.choice('watch')} />
          </Field>
          <Field label={threshold.label} name="threshold">
            <Input inputMode="decimal" {...draft.text('threshold')} />
          </Field>
        </>
      )}
      {!isQuota && (
        <Field label="Window" name="window">
          <Input {...draft.text('window')} />
        </Field>
      )}
      {kind === 'wait' && (
        <Field label="Percentile" name="percentile">
          <Select options={PERCENTILES} {...draft.choice('percentile')} />
        </Field>
      )}
      {floor && (
        <Field label={floor.label} name={floor.field}>
          <Input inputMode="numeric" {...draft.text('floor')} />
        </Field>
      )}
      {threshold && (watch === 'key' || watch === 'prefix') && (
        <Field
          label={watch === 'key' ? 'Key' : 'Prefix'}
          name={watch === 'key' ? 'key' : 'keyPrefix'}
        >
          <Input {...draft.text('key')} />
        </Field>
      )}
    </div>
  );
}
