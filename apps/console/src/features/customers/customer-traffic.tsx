import type { CustomerUsage } from '@spillway/contracts';
import { Activity } from 'lucide-react';
import type { ReactNode } from 'react';
import { useApi } from '../../data/queries';
import { useRange } from '../../data/range';
import { customerPath, keyHref } from '../../data/routes';
import { formatDuration } from '../../ui/format';
import { Link } from '../../ui/link';
import { Panel } from '../../ui/page';
import { EmptyState, Loaded } from '../../ui/states';
import { WhyRejected } from '../keys/why-rejected';
import { NotKeptNotice, spanHint } from '../usage/span';
import { callsOf, TrafficChart, TrafficTotals, unlessUncounted } from '../usage/traffic-panel';
import { useChangeMarkers } from '../usage/use-usage';

const STEPS = 90;

function InPolicy({ id, usage }: { id: string; usage: CustomerUsage['items'][number] }): ReactNode {
  const { policy, totals } = usage;
  return (
    <section aria-label={`Traffic in ${policy}`} className="flex flex-col gap-2 p-4">
      <h3 className="font-semibold">
        <Link href={keyHref(policy, id, useRange().params)} className="hover:underline">
          {policy}
        </Link>
      </h3>
      <TrafficTotals totals={totals} withTokens />
      <TrafficChart usage={usage} markers={useChangeMarkers(policy, id, true)} className="h-32" />
      {totals.rejected > 0 && (
        <WhyRejected usage={usage} limitNow={undefined} changedAtMs={undefined} />
      )}
    </section>
  );
}

/** Policy by policy, with no sum, since one call may count in several. */
export function CustomerTraffic({ id }: { id: string }): ReactNode {
  const { params, refresh } = useRange();
  const query = useApi<CustomerUsage>(
    customerPath(id, '/usage'),
    { ...params, points: STEPS },
    refresh,
  );
  const used = query.data?.items.filter(({ totals }) => callsOf(totals) > 0) ?? [];
  const hint =
    used.length > 0 && `Calls per ${formatDuration(query.data!.stepMs)}. Drag to zoom in.`;
  return (
    <>
      <NotKeptNotice range={query.data} />
      <Panel flush title="Traffic" hint={spanHint(query.data, hint)}>
        <Loaded query={query}>
          {(range) =>
            used.length === 0 ? (
              unlessUncounted(
                range,
                <EmptyState icon={Activity} title="No calls in this range">
                  Choose a longer range, or check that services pass this id as the key.
                </EmptyState>,
              )
            ) : (
              <div className="divide-y">
                {used
                  .toSorted((a, b) => (a.policy < b.policy ? -1 : 1))
                  .map((usage) => (
                    <InPolicy key={usage.policy} id={id} usage={usage} />
                  ))}
              </div>
            )
          }
        </Loaded>
      </Panel>
    </>
  );
}
