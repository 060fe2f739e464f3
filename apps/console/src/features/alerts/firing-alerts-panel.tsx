import type { Alert, Page } from '@spillway/contracts';
import type { ReactNode } from 'react';
import { withParams } from '../../data/api';
import { useApi } from '../../data/queries';
import { Link } from '../../ui/link';
import { Panel } from '../../ui/page';
import { Loaded } from '../../ui/states';
import { useSteadyRows } from '../../ui/steady-rows';
import { Ago } from '../../ui/time';
import { AlertSubject, sentence } from './alert-subject';
import { AllQuiet } from './all-quiet';
import { StateBadge } from './badges';
import { ChannelTroubles } from './channels/channel-health';
import { firingIn, ON_ALERTS, silencedIn, useAlertGroups } from './queries';

const MAX_SHOWN = 4;

interface FiringAlertsPanelProps {
  policy?: string;
  alertKey?: string;
  /** For a customer: the policies in which `alertKey` is its id. */
  policies?: string[];
}

/** The gravest of what is firing: everywhere, on one policy, or on one key. */
export function FiringAlertsPanel({
  policy,
  alertKey,
  policies,
}: FiringAlertsPanelProps): ReactNode {
  const isOfKey = alertKey !== undefined;
  const ofKey = useApi<Page<Alert>>(
    '/alerts',
    { policy, key: alertKey },
    { ...ON_ALERTS, enabled: isOfKey },
  );
  const grouped = useAlertGroups();
  const groups = (grouped.data?.items ?? []).filter(
    (group) => (policy ?? group.policy) === group.policy,
  );
  const own = ofKey.data?.items.filter((alert) => policies?.includes(alert.policy!) ?? true);
  const alerts = isOfKey ? (own ?? []) : groups.flatMap((group) => group.alerts);
  const fired = alerts.filter(({ state }) => state !== 'pending');
  const silenced = isOfKey ? fired.filter((alert) => alert.silenced).length : silencedIn(groups);
  const firing = isOfKey ? fired.length - silenced : firingIn(groups);
  const gravest = fired
    .toSorted((a, b) => Number(a.silenced) - Number(b.silenced))
    .slice(0, MAX_SHOWN);
  const { rows, whileHovered } = useSteadyRows(gravest, ({ id }) => id);
  return (
    <Panel
      flush
      title="Alerts"
      hint={
        <span className="flex gap-1">
          {firing > 0 && <StateBadge state="firing" count={firing} />}
          {silenced > 0 && <StateBadge state="silenced" count={silenced} />}
        </span>
      }
      actions={
        <Link href={withParams('/alerts/', { policy })} className="link text-xs">
          All alerts
        </Link>
      }
    >
      {!policy && !isOfKey && <ChannelTroubles className="border-b p-2" />}
      <Loaded<unknown> query={isOfKey ? ofKey : grouped}>
        {() =>
          rows.length === 0 ? (
            <AllQuiet policy={policy} />
          ) : (
            <ul className="divide-y" {...whileHovered}>
              {rows.map((alert) => (
                <li key={alert.id} className="px-4 py-2">
                  <div className="flex items-center gap-2">
                    <span className="truncate">
                      <AlertSubject alert={alert} />
                      {!policy && alert.key !== null && (
                        <span className="ml-1 text-muted">in {alert.policy}</span>
                      )}
                    </span>
                    {alert.state === 'no-data' && <StateBadge state="no-data" />}
                    {alert.silenced && <StateBadge state="silenced" />}
                    <span className="ml-auto text-xs text-muted">
                      <Ago time={alert.firedAt!} />
                    </span>
                  </div>
                  <p className="text-xs text-muted wrap-anywhere">
                    <span className="text-ink">{alert.ruleName}.</span> {sentence(alert.summary)}
                  </p>
                </li>
              ))}
              {isOfKey && (
                <li className="px-4 py-2 text-xs text-muted">
                  After a fix, an alert ends by itself, once its rule’s window has moved past the
                  trouble.
                </li>
              )}
            </ul>
          )
        }
      </Loaded>
    </Panel>
  );
}
