import type { SourceFigures, UsageSources } from '@spillway/contracts';
import type { ReactNode } from 'react';
import { DataTable, type Column } from '../../ui/data-table';
import { formatDuration, formatShare } from '../../ui/format';
import { Panel } from '../../ui/page';
import { Loaded } from '../../ui/states';
import { Count } from './count';
import { NotKeptNotice, spanHint } from './span';
import { NoReports } from './traffic-panel';
import { useSources } from './use-usage';

/** Who made the calls: of one policy, or of them all. */
export function TrafficSources({ policy }: { policy?: string }): ReactNode {
  const sources = useSources(policy);
  return (
    <>
      <NotKeptNotice range={sources.data} />
      <Panel flush title="Traffic by service" hint={spanHint(sources.data)}>
        <Loaded query={sources}>
          {({ services }) => (
            <DataTable<UsageSources['services'][number]>
              label="Traffic by service"
              rows={services}
              rowId={({ service }) => service}
              empty={<NoReports range={sources.data!} />}
              columns={[
                { header: 'Service', grow: true, cell: ({ service }) => service },
                ...FIGURES,
              ]}
            />
          )}
        </Loaded>
      </Panel>
      {policy && sources.data && sources.data.instances.length > 0 && (
        <Panel flush title="Traffic by instance" hint={spanHint(sources.data)}>
          <DataTable<UsageSources['instances'][number]>
            label="Traffic by instance"
            rows={sources.data.instances}
            rowId={({ instanceId }) => instanceId}
            empty={null}
            columns={[
              {
                header: 'Instance',
                grow: true,
                cell: ({ service, host, instanceId }) => (
                  <>
                    {service}{' '}
                    <span className="text-muted">
                      on {host} · {instanceId.slice(0, 8)}
                    </span>
                  </>
                ),
              },
              ...FIGURES,
            ]}
          />
        </Panel>
      )}
    </>
  );
}

const count = (
  header: string,
  name: 'admitted' | 'rejected' | 'waited' | 'outageDecisions',
  hideBelow?: 'md',
): Column<SourceFigures> => ({
  header,
  numeric: true,
  hideBelow,
  sortBy: (row) => row[name],
  cell: (row) => <Count of={row[name]} loud={name === 'rejected'} />,
});

const FIGURES: Column<SourceFigures>[] = [
  count('Admitted', 'admitted'),
  count('Rejected', 'rejected'),
  count('Delayed', 'waited', 'md'),
  {
    header: 'In process',
    numeric: true,
    hideBelow: 'sm',
    cell: ({ inProcessShare }) => (inProcessShare === null ? '–' : formatShare(inProcessShare)),
  },
  {
    header: 'Round trip p50',
    numeric: true,
    hideBelow: 'md',
    cell: ({ roundTripMs }) => (roundTripMs ? formatDuration(roundTripMs.p50) : '–'),
  },
  count('In outage', 'outageDecisions', 'md'),
];
