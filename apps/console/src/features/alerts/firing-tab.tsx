import { formatCount, type Alert, type AlertGroup } from '@spillway/contracts';
import { BellOff } from 'lucide-react';
import { useState, type ReactNode } from 'react';
import { useApiPages } from '../../data/queries';
import { Can } from '../../data/session';
import { Button } from '../../ui/button';
import { ShowMore } from '../../ui/data-table';
import { useOpenDialog } from '../../ui/dialog-host';
import { Panel } from '../../ui/page';
import { Loaded } from '../../ui/states';
import { useSteadyRows } from '../../ui/steady-rows';
import { PolicyLink } from '../keys/key-links';
import { AlertList } from './alert-list';
import { AllQuiet } from './all-quiet';
import { SEVERITY_LABELS, StateBadge } from './badges';
import { AlertFilters, useAlertFilter } from './filters';
import { ON_ALERTS, useAlertGroups } from './queries';
import { SilenceDialog } from './silences/silence-dialog';

const idOf = ({ ruleId, policy }: AlertGroup): string => `${ruleId}/${policy}`;

export function FiringTab(): ReactNode {
  const [{ rule, policy }] = useAlertFilter();
  const query = useAlertGroups();
  const matching = (query.data?.items ?? []).filter(
    (group) => (!rule || group.ruleId === rule) && (!policy || group.policy === policy),
  );
  const { rows, whileHovered } = useSteadyRows(matching, idOf);
  return (
    <>
      <div className="flex flex-wrap gap-2">
        <AlertFilters />
      </div>
      <Loaded query={query}>
        {() =>
          rows.length === 0 ? (
            <div className="rounded-lg border bg-surface">
              <AllQuiet policy={policy || undefined} ruleId={rule || undefined} />
            </div>
          ) : (
            <div className="flex flex-col gap-4" {...whileHovered}>
              {rows.map((group) => (
                <GroupPanel key={idOf(group)} group={group} />
              ))}
            </div>
          )
        }
      </Loaded>
    </>
  );
}

function GroupPanel({ group }: { group: AlertGroup }): ReactNode {
  const open = useOpenDialog();
  const [unfolded, setUnfolded] = useState(false);
  const { ruleId, policy, firing, pending, noData, alerts } = group;
  const all = useApiPages<Alert>(
    '/alerts',
    { state: 'open', ruleId, policy: policy ?? undefined },
    { ...ON_ALERTS, enabled: unfolded },
  );
  const total = firing + pending + noData;
  return (
    <Panel
      flush
      title={group.ruleName}
      hint={
        <span className="flex flex-wrap items-center gap-2">
          {firing > 0 && <StateBadge state="firing" count={firing} />}
          {noData > 0 && <StateBadge state="no-data" />}
          {pending > 0 && <StateBadge state="pending" count={pending} />}
          <span>
            {SEVERITY_LABELS[group.severity]}
            {policy && (
              <>
                {' '}
                · <PolicyLink name={policy} />
              </>
            )}
          </span>
        </span>
      }
      actions={
        <Can role="operator">
          <Button
            size="sm"
            variant="ghost"
            icon={BellOff}
            onClick={() =>
              open((close) => <SilenceDialog initial={{ ruleId, policy }} onClose={close} />)
            }
          >
            <span className="max-sm:sr-only">Silence all</span>
          </Button>
        </Can>
      }
    >
      {unfolded ? (
        <Loaded query={all}>
          {({ items }) => (
            <>
              <AlertList
                alerts={[
                  ...alerts,
                  ...items.filter(({ id }) => !alerts.some((worst) => worst.id === id)),
                ]}
              />
              <ShowMore query={all} />
            </>
          )}
        </Loaded>
      ) : (
        <AlertList alerts={alerts} />
      )}
      {!unfolded && total > alerts.length && (
        <div className="border-t p-1.5 text-center">
          <Button variant="ghost" size="sm" onClick={() => setUnfolded(true)}>
            Show {formatCount(total - alerts.length)} more
          </Button>
        </div>
      )}
    </Panel>
  );
}
