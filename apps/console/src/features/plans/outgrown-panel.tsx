import type { Outgrown } from '@spillway/contracts';
import { TrendingUp } from 'lucide-react';
import type { ReactNode } from 'react';
import { useApi } from '../../data/queries';
import { useCan } from '../../data/session';
import { Button } from '../../ui/button';
import { DataTable } from '../../ui/data-table';
import { useOpenDialog } from '../../ui/dialog-host';
import { Panel } from '../../ui/page';
import { EmptyState, Loaded } from '../../ui/states';
import { ChangePlanDialog } from '../customers/customer-dialog';
import { CustomerLink } from '../customers/customer-link';
import { REPLAY_EVERY_MS, shortfallInWords } from '../customers/plan-fit-panel';
import { spanHint } from '../usage/span';

function WouldFit({ id, fittingPlan: plan }: Outgrown['items'][number]): ReactNode {
  const open = useOpenDialog();
  const canMove = useCan('billing');
  if (plan === null) return <span className="text-muted">No plan is enough</span>;
  if (!canMove) return plan;
  return (
    <Button
      size="sm"
      onClick={() => open((close) => <ChangePlanDialog id={id} plan={plan} onClose={close} />)}
    >
      Move to {plan}
    </Button>
  );
}

export function OutgrownPanel(): ReactNode {
  const query = useApi<Outgrown>('/usage/outgrown', undefined, {
    topics: ['policies', 'usage'],
    everyMs: REPLAY_EVERY_MS,
  });
  return (
    <Panel
      flush
      title="Outgrown their plan"
      hint={spanHint(query.data, 'Over 1% of their demand does not fit')}
    >
      <Loaded query={query}>
        {({ items, hasMore }) => (
          <>
            <DataTable
              label="Outgrown their plan"
              rows={items}
              rowId={({ id }) => id}
              columns={[
                {
                  header: 'Customer',
                  grow: true,
                  cell: ({ id, name }) => <CustomerLink id={id} name={name} />,
                },
                {
                  header: 'Plan',
                  cell: ({ plan }) => plan ?? <span className="text-muted">none</span>,
                },
                {
                  header: 'Under that plan',
                  hideBelow: 'md',
                  cell: ({ policies }) =>
                    policies.map((trial) => (
                      <p key={trial.policy} className="text-muted">
                        {shortfallInWords(trial)}
                      </p>
                    )),
                },
                { header: 'Would fit', cell: (row) => <WouldFit {...row} /> },
              ]}
              empty={
                <EmptyState icon={TrendingUp} title="None found">
                  A customer shows here when it runs out of tokens, and a replay finds its plan too
                  small.
                </EmptyState>
              }
            />
            {hasMore && (
              <p className="border-t px-4 py-2 text-xs text-muted">
                Others ran out less often, and were not replayed. Each one’s own page says which
                plan fits.
              </p>
            )}
          </>
        )}
      </Loaded>
    </Panel>
  );
}
