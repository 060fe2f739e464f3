import type { Alert } from '@spillway/contracts';
import { Ban, BellOff } from 'lucide-react';
import type { ReactNode } from 'react';
import { Can } from '../../data/session';
import { Button } from '../../ui/button';
import { useOpenDialog } from '../../ui/dialog-host';
import { useSteadyRows } from '../../ui/steady-rows';
import { Ago } from '../../ui/time';
import { KeyActionDialog } from '../keys/key-action-dialog';
import { ChangeLimitButton } from '../keys/key-links';
import { VerdictBadge } from '../tuning/diagnosis-panel';
import { AlertSubject, sentence } from './alert-subject';
import { StateBadge } from './badges';
import { SilenceDialog } from './silences/silence-dialog';

/** Open alerts: what happened, why, and the change that would end it. */
export function AlertList({ alerts }: { alerts: Alert[] }): ReactNode {
  const { rows, whileHovered } = useSteadyRows(alerts, ({ id }) => id);
  return (
    <ul className="divide-y" {...whileHovered}>
      {rows.map((alert) => (
        <AlertItem key={alert.id} alert={alert} />
      ))}
    </ul>
  );
}

function AlertItem({ alert }: { alert: Alert }): ReactNode {
  const open = useOpenDialog();
  const { policy, key, state, silenced, limit, advice } = alert;
  const { words, ...suggested } = advice?.suggestion ?? {};
  return (
    <li className="grid gap-x-6 gap-y-2 px-4 py-2.5 lg:grid-cols-[minmax(0,5fr)_minmax(0,6fr)_11.5rem]">
      <div className="min-w-0">
        <div className="flex items-center gap-2">
          <span className="truncate">
            <AlertSubject alert={alert} />
          </span>
          {(state === 'pending' || state === 'no-data') && <StateBadge state={state} />}
          {silenced && <StateBadge state="silenced" />}
          <span className="text-xs text-muted">
            <Ago time={alert.firedAt ?? alert.startedAt} />
          </span>
        </div>
        <p>{sentence(alert.summary)}</p>
        {limit && <p className="text-xs text-muted">Limit: {limit}</p>}
      </div>
      <div className="min-w-0 empty:max-lg:hidden">
        {advice && (
          <>
            <div className="flex flex-wrap items-center gap-x-2">
              <VerdictBadge of={advice.cause} />
              {words && (
                <span>
                  Suggested: <span className="font-medium">{words}</span>
                </span>
              )}
            </div>
            <p className="mt-0.5 text-xs text-muted">{advice.summary}</p>
          </>
        )}
      </div>
      <Can role="support">
        <div className="flex items-start gap-1 lg:justify-end">
          {key !== null && advice?.cause === 'flood' && (
            <Button
              size="sm"
              icon={Ban}
              onClick={() =>
                open((close) => (
                  <KeyActionDialog policy={policy!} keyName={key} action="block" onClose={close} />
                ))
              }
            >
              Block
            </Button>
          )}
          {key !== null && (
            <ChangeLimitButton
              policy={policy!}
              keyName={key}
              suggested={words ? suggested : undefined}
            />
          )}
          {key !== null && !silenced && (
            <Can role="operator">
              <Button
                size="sm"
                variant="ghost"
                icon={BellOff}
                aria-label={`Silence ${key}`}
                onClick={() =>
                  open((close) => <SilenceDialog initial={{ policy, key }} onClose={close} />)
                }
              />
            </Can>
          )}
        </div>
      </Can>
    </li>
  );
}
