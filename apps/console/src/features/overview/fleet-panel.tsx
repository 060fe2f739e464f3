import type { FleetHealth } from '@spillway/contracts';
import { CircleCheck, TriangleAlert } from 'lucide-react';
import type { ReactNode } from 'react';
import { useApi } from '../../data/queries';
import { Badge } from '../../ui/badge';
import { Facts } from '../../ui/facts';
import { formatCount, formatDuration, formatShare, plural } from '../../ui/format';
import { Link } from '../../ui/link';
import { Panel } from '../../ui/page';
import { Loaded } from '../../ui/states';
import { LedgerNotices } from '../instances/ledger-notices';

export function FleetPanel(): ReactNode {
  const query = useApi<FleetHealth>('/fleet', undefined, {
    topics: ['instances', 'usage'],
    everyMs: 5000,
  });
  return (
    <Panel
      title="Fleet"
      hint={query.data && <Health fleet={query.data} />}
      actions={
        <Link href="/instances/" className="link text-xs">
          Instances
        </Link>
      }
    >
      <Loaded query={query}>
        {({ connected, services, behind, lost, refused, stats, replicas, ledger }) => (
          <div className="flex flex-col gap-3">
            <LedgerNotices {...ledger} />
            <Facts
              items={[
                [
                  'Connected',
                  connected === 0
                    ? 'None'
                    : `${plural(connected, 'instance')} of ${plural(services.length, 'service')}`,
                ],
                behind > 0 && ['Behind on a change', formatCount(behind)],
                lost > 0 && ['Recently lost', formatCount(lost)],
                refused > 0 && ['Refused', formatCount(refused)],
                stats.inProcessShare !== null && [
                  'Decided in process',
                  formatShare(stats.inProcessShare),
                ],
                stats.roundTripP50Ms !== null && [
                  'Lease round trip',
                  `${formatDuration(stats.roundTripP50Ms)} (median)`,
                ],
                stats.outageDecisions > 0 && [
                  'Outage decisions',
                  formatCount(stats.outageDecisions),
                ],
                replicas.length > 1 && ['Servers', formatCount(replicas.length)],
              ]}
            />
            {stats.decisions > 0 && (
              <p className="text-xs text-muted">Decisions are those of the last 15 minutes.</p>
            )}
          </div>
        )}
      </Loaded>
    </Panel>
  );
}

function Health({ fleet }: { fleet: FleetHealth }): ReactNode {
  if (
    fleet.ledger.problem ||
    fleet.behind + fleet.lost + fleet.refused + fleet.stats.outageDecisions > 0
  ) {
    return (
      <Badge tone="warn" icon={TriangleAlert}>
        Needs a look
      </Badge>
    );
  }
  return (
    fleet.connected > 0 && (
      <Badge tone="good" icon={CircleCheck}>
        In sync
      </Badge>
    )
  );
}
