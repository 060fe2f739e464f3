import type { KeyLookup, KeyPage, KeyRow, KeySort, Policy } from '@spillway/contracts';
import { useMutation } from '@tanstack/react-query';
import { KeyRound } from 'lucide-react';
import { useRouter } from 'next/navigation';
import type { ReactNode } from 'react';
import { api } from '../../data/api';
import { useApiPages } from '../../data/queries';
import { useRange } from '../../data/range';
import { keyHref, policyPath } from '../../data/routes';
import { Button } from '../../ui/button';
import { FormDialog } from '../../ui/dialog';
import { useOpenDialog } from '../../ui/dialog-host';
import { Field, Input, SearchInput, Select } from '../../ui/fields';
import { useDraft } from '../../ui/form';
import { plural } from '../../ui/format';
import { Panel } from '../../ui/page';
import { EmptyState } from '../../ui/states';
import { useUrlState } from '../../ui/url-state';
import { KeyTable } from '../usage/key-table';
import { spanHint } from '../usage/span';
import { usePolicy } from './use-policy';

const ORDERS: { value: KeySort; label: string }[] = [
  { value: 'limited', label: 'Most limited' },
  { value: 'exhausted', label: 'Most exhausted' },
  { value: 'rejected', label: 'Most rejected' },
  { value: 'waited', label: 'Most delayed' },
  { value: 'calls', label: 'Busiest' },
  { value: 'peakUsed', label: 'Nearest the limit' },
  { value: 'key', label: 'A to Z' },
];

export function PolicyKeysPanel({ policy: name }: { policy: string }): ReactNode {
  const policy = usePolicy(name).data;
  const open = useOpenDialog();
  const { params, refresh } = useRange();
  const [{ search, order }, setUrl] = useUrlState({ search: '', order: 'limited' });
  const sort = ORDERS.find(({ value }) => value === order)?.value ?? 'limited';
  const query = useApiPages<KeyRow, KeyPage>(
    policyPath(name, '/usage/keys'),
    { ...params, search, sort, limit: 20 },
    { ...refresh, everyMs: refresh.everyMs * 3 },
  );
  const lookUp = policy && (
    <Button
      onClick={() =>
        open((close) => <LookUpDialog policy={policy} typed={search} onClose={close} />)
      }
    >
      Look up a key
    </Button>
  );
  return (
    <Panel
      flush
      title="Keys"
      hint={spanHint(query.data, !!query.data?.total && plural(query.data.total, 'key'))}
      actions={
        <>
          {/* A search is kept in the address bar, where a secret must never be. */}
          {!policy || policy.secretKeys ? (
            lookUp
          ) : (
            <SearchInput
              label="Search keys"
              value={search}
              onChange={(text) => setUrl({ search: text })}
            />
          )}
          <Select
            aria-label="Order"
            value={sort}
            onChange={(value) => setUrl({ order: value })}
            options={ORDERS}
          />
        </>
      }
    >
      <KeyTable
        label="Keys"
        query={query}
        order={sort}
        empty={
          <EmptyState
            icon={KeyRound}
            title={search ? 'No key seen in this range matches' : 'No key was seen in this range'}
            action={!policy?.secretKeys && lookUp}
          >
            Choose a longer range. A key that has made no call yet can still be looked up, and given
            a limit.
          </EmptyState>
        }
      />
    </Panel>
  );
}

interface LookUpDialogProps {
  policy: Policy;
  typed: string;
  onClose(): void;
}

function LookUpDialog({ policy, typed, onClose }: LookUpDialogProps): ReactNode {
  const router = useRouter();
  const draft = useDraft({ key: typed });
  const lookUp = useMutation({
    mutationFn: () =>
      api.post<KeyLookup>(policyPath(policy.name, '/keys/lookup'), { body: draft.values }),
    onSuccess: ({ key }) => {
      onClose();
      router.push(keyHref(policy.name, key));
    },
  });
  return (
    <FormDialog title="Look up a key" submitLabel="Open" action={lookUp} onClose={onClose}>
      <Field
        label="Key"
        name="key"
        hint={
          policy.secretKeys
            ? 'Paste the secret. Only its hash is shown or kept.'
            : 'Exactly as the service passes it.'
        }
      >
        <Input {...draft.text('key')} />
      </Field>
    </FormDialog>
  );
}
