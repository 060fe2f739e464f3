import type { EnvoyStatus, UnmatchedShape } from '@spillway/contracts';
import { useRouter } from 'next/navigation';
import type { ReactNode } from 'react';
import { useApi } from '../../data/queries';
import { Can } from '../../data/session';
import { Button } from '../../ui/button';
import { DataTable, type Column } from '../../ui/data-table';
import { Panel } from '../../ui/page';
import { Ago } from '../../ui/time';
import { usePolicyDraft } from '../policy-editor/use-policy-draft';
import { Count } from '../usage/count';

const REFRESH_MS = 5000;

/** Shown only while Envoy sends descriptors that no policy limits. */
export function UnmatchedDescriptors(): ReactNode {
  const { data } = useApi<EnvoyStatus>('/envoy', undefined, { everyMs: REFRESH_MS });
  if (!data?.unmatched.length) return null;
  return (
    <Panel
      flush
      title="Not limited"
      hint="Descriptors from Envoy that matched no policy, and passed."
    >
      <DataTable
        label="Descriptors that matched no policy"
        rows={data.unmatched}
        rowId={({ domain, keys }) => JSON.stringify([domain, keys])}
        columns={COLUMNS}
        empty={null}
      />
    </Panel>
  );
}

function LimitButton({ domain, keys }: UnmatchedShape): ReactNode {
  const { draft } = usePolicyDraft('', undefined);
  const router = useRouter();
  function start(): void {
    draft.set({ envoyDomain: domain, envoyEntries: keys.map((name) => ({ name, value: '' })) });
    router.push('/policies/new/');
  }
  return (
    <Button size="sm" onClick={start}>
      Limit these
    </Button>
  );
}

const COLUMNS: Column<UnmatchedShape>[] = [
  {
    header: 'Domain and entries',
    grow: true,
    cell: ({ domain, keys }) => (
      <span className="font-mono text-xs break-all whitespace-normal">
        {domain}: {keys.join(', ')}
      </span>
    ),
  },
  { header: 'Calls', numeric: true, cell: ({ calls }) => <Count of={calls} /> },
  { header: 'Last seen', hideBelow: 'sm', cell: ({ lastSeenAt }) => <Ago time={lastSeenAt} /> },
  {
    header: 'Action',
    cell: (shape) => (
      <Can role="operator">
        <LimitButton {...shape} />
      </Can>
    ),
  },
];
