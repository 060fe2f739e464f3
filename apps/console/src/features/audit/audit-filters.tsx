import type { AuditFilters as Offered } from '@spillway/contracts';
import { useEffect, useRef, type ReactNode } from 'react';
import { useApi } from '../../data/queries';
import { useCan } from '../../data/session';
import { Button } from '../../ui/button';
import { Input, SearchInput, Select, type Option } from '../../ui/fields';
import { usePolicyNames } from '../policies/policy-select';

export const NO_FILTER = {
  kind: '',
  action: '',
  policy: '',
  key: '',
  actor: '',
  entry: '',
  from: '',
  to: '',
};
type Filter = typeof NO_FILTER;

const KINDS = [
  { value: '', label: 'Every kind' },
  { value: 'policy', label: 'Policies' },
  { value: 'override', label: 'Overrides' },
  { value: 'customer', label: 'Customers' },
  { value: 'key', label: 'Actions on keys' },
  { value: 'alert-rule', label: 'Alert rules' },
  { value: 'silence', label: 'Silences' },
];
const ADMIN_KINDS = [
  { value: 'channel', label: 'Channels' },
  { value: 'user', label: 'Users' },
  { value: 'token', label: 'Tokens' },
];

/** `alert-rule.create` is "Alert rule: create". */
const actionLabel = (action: string): string =>
  action.charAt(0).toUpperCase() + action.slice(1).replaceAll('-', ' ').replace('.', ': ');

/** The chosen one is among them, also if it came from the address and is not offered. */
const optionsFor = (
  every: string,
  offered: string[],
  chosen: string,
  labelOf: (value: string) => string,
): Option[] =>
  [...new Set(['', ...offered, chosen])].map((value) => ({
    value,
    label: value ? labelOf(value) : every,
  }));

interface AuditFiltersProps {
  filter: Filter;
  onChange(change: Partial<Filter>): void;
}

export function AuditFilters({ filter, onChange }: AuditFiltersProps): ReactNode {
  const offered = useApi<Offered>('/audit/filters', undefined, { topics: ['audit'] }).data;
  const existing = new Set(usePolicyNames());
  const policies = [...existing, ...(offered?.policies ?? [])];
  const actions = (offered?.actions ?? []).filter(
    (action) => !filter.kind || action.startsWith(`${filter.kind}.`),
  );
  const control = (name: keyof Filter): { value: string; onChange(value: string): void } => ({
    value: filter[name],
    onChange: (value) => onChange({ [name]: value }),
  });
  return (
    <div className="grid grid-cols-2 items-center gap-2 max-sm:**:[input,select]:w-full max-sm:**:[select]:max-w-none sm:flex sm:flex-wrap">
      <Select
        aria-label="Kind"
        options={useCan('admin') ? [...KINDS, ...ADMIN_KINDS] : KINDS}
        value={filter.kind}
        onChange={(kind) => onChange({ kind, action: '' })}
      />
      <Select
        aria-label="Action"
        options={optionsFor('Every action', actions, filter.action, actionLabel)}
        {...control('action')}
      />
      <Select
        aria-label="Policy"
        options={optionsFor('Every policy', policies, filter.policy, (name) =>
          existing.has(name) || !offered ? name : `${name} (deleted)`,
        )}
        {...control('policy')}
      />
      <SearchInput label="Exact key" {...control('key')} />
      <SearchInput label="E-mail or token name" {...control('actor')} />
      <SearchInput label="Entry number" {...control('entry')} />
      <div className="col-span-2 flex flex-wrap items-center gap-2 max-sm:*:[input]:flex-1">
        <DayInput label="From" {...control('from')} />
        <span className="text-muted">to</span>
        <DayInput label="To" {...control('to')} />
        {Object.values(filter).some(Boolean) && (
          <Button variant="ghost" onClick={() => onChange(NO_FILTER)}>
            Clear filters
          </Button>
        )}
      </div>
    </div>
  );
}

function DayInput(props: { label: string; value: string; onChange(day: string): void }): ReactNode {
  const input = useRef<HTMLInputElement>(null);
  // While it has the focus, a day that is half typed wins over the address.
  useEffect(() => {
    if (document.activeElement !== input.current) input.current!.value = props.value;
  }, [props.value]);
  return (
    <Input
      ref={input}
      type="date"
      aria-label={props.label}
      onChange={({ target }) => props.onChange(target.value)}
    />
  );
}
