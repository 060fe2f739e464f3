import type { ReactNode } from 'react';
import { Checkbox, Field, Input } from '../../ui/fields';
import type { Draft } from '../../ui/form';
import { NamedRows } from './named-rows';
import type { PolicyDraft } from './policy-draft';

const BLANK_ENTRY = { name: '', value: '' };

export function EnvoyFields({ draft }: { draft: Draft<PolicyDraft> }): ReactNode {
  const { envoyDomain, envoyEntries } = draft.values;
  return (
    <>
      <Field label="Domain" name="envoy.domain">
        <Input placeholder="None" {...draft.text('envoyDomain')} />
      </Field>
      {envoyDomain && (
        <NamedRows
          noun="entry"
          rows={envoyEntries}
          blank={BLANK_ENTRY}
          onChange={(rows) => draft.set({ envoyEntries: rows })}
        >
          {(entry) => (
            <Field label="Value" className="flex-1">
              <Input placeholder="Any: a bucket for each" {...entry.text('value')} />
            </Field>
          )}
        </NamedRows>
      )}
      {envoyDomain && (
        <Checkbox
          checked={draft.values.envoyCostsAfterwards}
          onChange={({ target }) => draft.set({ envoyCostsAfterwards: target.checked })}
        >
          Envoy reports costs after the response: charge them even into debt
        </Checkbox>
      )}
    </>
  );
}
