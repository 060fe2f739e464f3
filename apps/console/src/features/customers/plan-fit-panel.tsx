import type { CustomerView, PlanFit, PlanTrial } from '@spillway/contracts';
import { Check, Layers, X } from 'lucide-react';
import type { ReactNode } from 'react';
import { useApi } from '../../data/queries';
import { useRange } from '../../data/range';
import { customerPath } from '../../data/routes';
import { useCan } from '../../data/session';
import { Badge } from '../../ui/badge';
import { Button } from '../../ui/button';
import { useOpenDialog } from '../../ui/dialog-host';
import { formatCount, formatShare, shareOf } from '../../ui/format';
import { Panel } from '../../ui/page';
import { EmptyState, Loaded } from '../../ui/states';
import { spanHint } from '../usage/span';
import { CustomerDialog } from './customer-dialog';

export const REPLAY_EVERY_MS = 60_000;

/** Why a plan does not fit in one policy. */
export function shortfallInWords(trial: PlanTrial['policies'][number]): string {
  const { policy, limit, calls, rejected, quota } = trial;
  return quota
    ? `${policy}: ${formatCount(quota.tokensAsked)} asked of ${formatCount(limit.capacity)} this period`
    : `${policy}: rejects ${formatShare(shareOf(rejected, calls))} of ${formatCount(calls)} calls`;
}

function Trial({ customer, trial }: { customer: CustomerView; trial: PlanTrial }): ReactNode {
  const open = useOpenDialog();
  const { plan, current, fits, policies } = trial;
  const move = (): void =>
    open((close) => <CustomerDialog customer={customer} plan={plan ?? ''} onClose={close} />);
  return (
    <li className="px-4 py-2">
      <div className="flex min-h-6.5 items-center gap-2">
        <span className="truncate font-medium">{plan ?? 'No plan'}</span>
        <Badge tone={fits ? 'good' : 'warn'} icon={fits ? Check : X}>
          {fits ? 'Fits' : 'Too small'}
        </Badge>
        {current && <Badge tone="accent">Current</Badge>}
        {useCan('billing') && fits && !current && (
          <Button
            size="sm"
            className="ml-auto"
            aria-label={`Move to ${plan ?? 'no plan'}`}
            onClick={move}
          >
            Move
          </Button>
        )}
      </div>
      {policies.map(
        (each) =>
          !each.fits && (
            <p key={each.policy} className="text-xs text-muted wrap-anywhere">
              {shortfallInWords(each)}
            </p>
          ),
      )}
    </li>
  );
}

/** A plan is judged on a day, unless a range has been picked out. */
export function PlanFitPanel({ customer }: { customer: CustomerView }): ReactNode {
  const { fixed, params } = useRange();
  const query = useApi<PlanFit>(customerPath(customer.id, '/plan-fit'), fixed && params, {
    topics: ['policies', 'usage'],
    everyMs: REPLAY_EVERY_MS,
  });
  return (
    <Panel flush title="Which plan fits" hint={spanHint(query.data)}>
      <Loaded query={query}>
        {({ plans }) =>
          plans.some(({ policies }) => policies.length > 0) ? (
            <>
              <ul className="divide-y">
                {plans.map((trial) => (
                  <Trial key={trial.plan ?? ''} customer={customer} trial={trial} />
                ))}
              </ul>
              <p className="border-t px-4 py-2 text-xs text-muted">
                Its recorded demand, replayed without its overrides or shadow mode. A plan fits if
                no policy rejects over 1%.
              </p>
            </>
          ) : (
            <EmptyState icon={Layers} title="Nothing to replay">
              Once it has made calls, they are tried under each plan here.
            </EmptyState>
          )
        }
      </Loaded>
    </Panel>
  );
}
