'use client';

import { formatCount, plural, type FleetHealth, type Instance } from '@spillway/contracts';
import { Plug, Server } from 'lucide-react';
import type { ReactNode } from 'react';
import { useApi, useApiPages, type Refresh } from '../../data/queries';
import { Badge } from '../../ui/badge';
import { LinkButton } from '../../ui/button';
import { DataTable } from '../../ui/data-table';
import { useOpenDialog } from '../../ui/dialog-host';
import { Stat, Stats } from '../../ui/facts';
import { Select } from '../../ui/fields';
import { Page, Panel } from '../../ui/page';
import { EmptyState, Loaded } from '../../ui/states';
import { Ago } from '../../ui/time';
import { useUrlState } from '../../ui/url-state';
import { PolicySelect } from '../policies/policy-select';
import { PauseButton } from '../usage/range-controls';
import { TrafficSources } from '../usage/traffic-sources';
import { InstanceDialog } from './instance-dialog';
import { LedgerNotices } from './ledger-notices';
import { InstanceStatus, inProcess, linkColumns, roundTrip } from './link-figures';

const REFRESH: Refresh = { topics: ['instances', 'usage', 'policies'], everyMs: 5000 };

const STATUSES = [
  { value: 'all', label: 'Every status' },
  { value: 'connected', label: 'Connected' },
  { value: 'lost', label: 'Lost' },
  { value: 'refused', label: 'Refused' },
];

export function InstancesPage(): ReactNode {
  const fleet = useApi<FleetHealth>('/fleet', undefined, REFRESH);
  return (
    <Page
      title="Instances"
      description="Every process that embeds the limiter."
      actions={<PauseButton />}
    >
      {fleet.data && <LedgerNotices {...fleet.data.ledger} />}
      <Panel title="Fleet" hint="Figures cover the last 15 minutes">
        <Loaded query={fleet}>{(health) => <FleetStats health={health} />}</Loaded>
      </Panel>
      <InstanceTable services={fleet.data?.services.map(({ name }) => name) ?? []} />
      {!!fleet.data?.connected && <TrafficSources />}
    </Page>
  );
}

function FleetStats({ health }: { health: FleetHealth }): ReactNode {
  const { connected, services, behind, lost, refused, stats, replicas, ledger } = health;
  return (
    <Stats>
      <Stat
        label="Connected"
        value={formatCount(connected)}
        detail={connected > 0 && plural(services.length, 'service')}
      />
      <Stat label="Out of date" value={formatCount(behind)} loud={behind > 0} />
      <Stat label="Lost" value={formatCount(lost)} loud={lost > 0} />
      {refused > 0 && <Stat label="Refused" value={formatCount(refused)} loud />}
      <Stat label="Decided in process" value={inProcess(stats)} />
      <Stat
        label="Lease round trip"
        value={roundTrip(stats.roundTripP50Ms)}
        detail={stats.roundTripP99Ms !== null && `p99 ${roundTrip(stats.roundTripP99Ms)}`}
      />
      <Stat
        label="Outage decisions"
        value={formatCount(stats.outageDecisions)}
        loud={stats.outageDecisions > 0}
      />
      {replicas.length > 1 && (
        <Stat
          label="Servers"
          value={formatCount(replicas.length)}
          detail={ledger.store === 'redis' && 'sharing Redis'}
        />
      )}
    </Stats>
  );
}

function InstanceTable({ services }: { services: string[] }): ReactNode {
  const open = useOpenDialog();
  const [filter, setUrl] = useUrlState({ service: '', policy: '', status: 'all' });
  const query = useApiPages<Instance>('/instances', filter, REFRESH);
  const isFiltered = filter.service !== '' || filter.policy !== '' || filter.status !== 'all';
  return (
    <Panel
      flush
      title="Processes"
      actions={
        <>
          <Select
            aria-label="Service"
            value={filter.service}
            onChange={(service) => setUrl({ service })}
            options={[...new Set(['', ...services, filter.service])].map((value) => ({
              value,
              label: value || 'Every service',
            }))}
          />
          <PolicySelect
            aria-label="Policy"
            value={filter.policy}
            onChange={(policy) => setUrl({ policy })}
          />
          <Select
            aria-label="Status"
            value={filter.status}
            onChange={(status) => setUrl({ status })}
            options={STATUSES}
          />
        </>
      }
    >
      <Loaded query={query}>
        {({ items }) => (
          <DataTable
            label="Instances"
            rows={items}
            rowId={({ id }) => id}
            more={query}
            columns={[
              {
                header: 'Instance',
                grow: true,
                cell: (instance) => (
                  <button
                    type="button"
                    className="group block max-w-full truncate text-left text-muted"
                    onClick={() =>
                      open((close) => <InstanceDialog instance={instance} onClose={close} />)
                    }
                  >
                    <span className="mr-1 font-medium text-ink group-hover:underline">
                      {instance.service}
                    </span>{' '}
                    {instance.host}, pid {instance.pid}
                    {instance.problems.length > 0 && (
                      <span className="block text-xs whitespace-normal text-danger">
                        {instance.problems[0]}
                      </span>
                    )}
                  </button>
                ),
              },
              { header: 'Status', cell: (instance) => <InstanceStatus instance={instance} /> },
              {
                header: 'Policies',
                hideBelow: 'lg',
                cell: (instance) => <Policies instance={instance} />,
              },
              ...linkColumns<Instance>(({ status }) => status === 'refused'),
              {
                header: 'SDK',
                hideBelow: 'lg',
                cell: ({ sdkVersion }) => <span className="text-muted">{sdkVersion}</span>,
              },
              {
                header: 'Since',
                numeric: true,
                hideBelow: 'md',
                cell: ({ lostAt, connectedAt }) => <Ago time={lostAt ?? connectedAt} />,
              },
            ]}
            empty={
              isFiltered ? (
                <EmptyState icon={Server} title="No instance matches">
                  Widen the filters to see the others.
                </EmptyState>
              ) : (
                <EmptyState
                  icon={Server}
                  title="No instance is connected"
                  action={
                    <LinkButton href="/connect/" icon={Plug}>
                      Connect a service
                    </LinkButton>
                  }
                >
                  A process shows here as soon as its SDK connects. Envoy, remote limiters and
                  callers of /check show on each policy’s Services tab.
                </EmptyState>
              )
            }
          />
        )}
      </Loaded>
    </Panel>
  );
}

function Policies({ instance: { policies } }: { instance: Instance }): ReactNode {
  const differing = policies.filter(({ differs }) => differs).length;
  return (
    <span className="flex items-center gap-2">
      <span className="max-w-40 truncate">
        {policies.length === 1 ? policies[0]!.name : plural(policies.length, 'policy', 'policies')}
      </span>
      {differing > 0 && (
        <Badge>
          {differing === policies.length ? 'Code differs' : `Code differs in ${differing}`}
        </Badge>
      )}
    </span>
  );
}
