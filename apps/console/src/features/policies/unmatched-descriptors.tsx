import type { EnvoyStatus, IgnoredLimit, UnmatchedShape } from '@spillway/contracts';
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

/** Shown only while Envoy sends descriptors or limits that no policy has. */
export function UnmatchedDescriptors(): ReactNode {
  const { data } = useApi<EnvoyStatus>('/envoy', undefined, { everyMs: REFRESH_MS });
  if (!data) return null;
  return (
    <>
      {data.unmatched.length > 0 && <NotLimited rows={data.unmatched} />}
      {data.ignoredLimits.length > 0 && <IgnoredLimits rows={data.ignoredLimits} />}
    </>
  );
}

function NotLimited({ rows }: { rows: UnmatchedShape[] }): ReactNode {
  return (
    <Panel
      flush
      title="Not limited"
      hint="Descriptors from Envoy that matched no policy, and passed."
    >
      <DataTable
        label="Descriptors that matched no policy"
        rows={rows}
        rowId={({ domain, keys }) => JSON.stringify([domain, keys])}
        columns={COLUMNS}
        empty={null}
      />
    </Panel>
  );
}

function IgnoredLimits({ rows }: { rows: IgnoredLimit[] }): ReactNode {
  return (
    <Panel
      flush
      title="Limits from Envoy that did not apply"
      hint="Each key’s usual limit applied. To use one of these, give the policy a plan with that limit."
    >
      <DataTable
        label="Limits from Envoy that did not apply"
        rows={rows}
        rowId={({ policy, requests, unit }) => `${policy} ${requests} ${unit}`}
        columns={IGNORED_COLUMNS}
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

const SIGHTING_COLUMNS: Column<Pick<UnmatchedShape, 'calls' | 'lastSeenAt'>>[] = [
  { header: 'Calls', numeric: true, cell: ({ calls }) => <Count of={calls} /> },
  { header: 'Last seen', hideBelow: 'sm', cell: ({ lastSeenAt }) => <Ago time={lastSeenAt} /> },
];

const IGNORED_COLUMNS: Column<IgnoredLimit>[] = [
  { header: 'Policy', grow: true, cell: ({ policy }) => policy },
  {
    header: 'Envoy asked for',
    cell: ({ requests, unit }) => `${requests.toLocaleString('en')} per ${unit}`,
  },
  ...SIGHTING_COLUMNS,
];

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
  ...SIGHTING_COLUMNS,
  {
    header: 'Action',
    cell: (shape) => (
      <Can role="operator">
        <LimitButton {...shape} />
      </Can>
    ),
  },
];
