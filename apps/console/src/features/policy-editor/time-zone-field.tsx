import { useId, type ReactNode } from 'react';
import { Field, Input } from '../../ui/fields';
import type { Draft } from '../../ui/form';
import type { PolicyDraft } from './policy-draft';

export function TimeZoneField({ draft }: { draft: Draft<PolicyDraft> }): ReactNode {
  const listId = useId();
  const { resets, perCustomer } = draft.values;
  const anchors =
    resets === 'month' && perCustomer ? ' A customer’s month runs from its billing anchor.' : '';
  return (
    <Field label="Time zone" name="timeZone" hint={`Resets follow its clocks.${anchors}`}>
      <Input placeholder="UTC" list={listId} {...draft.text('timeZone')} />
      <datalist id={listId}>
        {Intl.supportedValuesOf('timeZone').map((name) => (
          <option key={name} value={name} />
        ))}
      </datalist>
    </Field>
  );
}
