import type { Balance, Policy } from '@spillway/contracts';
import type { ReactNode } from 'react';
import { useApi } from '../../data/queries';
import { policyPath } from '../../data/routes';
import { Facts } from '../../ui/facts';
import { formatCount, plural, shareOf } from '../../ui/format';
import { Meter } from '../../ui/meter';
import { Panel } from '../../ui/page';
import { Loaded } from '../../ui/states';
import type { KeyRef } from './look-up-key';
import { nextCallInWords, whenInWords, type BucketState } from './next-call';

interface BalancePanelProps extends KeyRef {
  callerPlan?: string;
  /** These two are undefined while they load. */
  definition: Policy | undefined;
  parents: BucketState[] | undefined;
}

export function BalancePanel({
  policy,
  keyName,
  callerPlan,
  definition,
  parents,
}: BalancePanelProps): ReactNode {
  const query = useApi<Balance>(
    policyPath(policy, '/balance'),
    { key: keyName, plan: callerPlan },
    { topics: ['usage', 'policies'], everyMs: 900 },
  );
  const { data: balance, dataUpdatedAt } = query;
  const nextCall =
    definition &&
    balance &&
    parents &&
    nextCallInWords({ policy: definition, balance }, parents, dataUpdatedAt);
  return (
    <Panel title="Tokens now">
      <Loaded query={query}>
        {({ remaining, capacity, leases, fullInMs }) =>
          remaining === null ? (
            <p className="text-muted">
              Each instance keeps its own bucket of {formatCount(capacity)}, so there is no single
              balance.
            </p>
          ) : (
            <>
              <p className="text-muted tabular-nums">
                <span
                  className={`text-xl font-semibold ${remaining > 0 ? 'text-ink' : 'text-danger'}`}
                >
                  {formatCount(remaining)}
                </span>{' '}
                of {formatCount(capacity)}
                {remaining < 0 && ' (in debt)'}
              </p>
              <Meter share={shareOf(remaining, capacity)} className="mt-1.5 mb-3" />
              <Facts
                items={[
                  ['Next call can pass', nextCall ?? '…'],
                  ['Full, if left alone', whenInWords(fullInMs)],
                  [
                    'Held by instances',
                    leases.length === 0
                      ? 'none'
                      : `${formatCount(leases.reduce((sum, { tokens }) => sum + tokens, 0))} on ${plural(leases.length, 'instance')}`,
                  ],
                ]}
              />
            </>
          )
        }
      </Loaded>
    </Panel>
  );
}
