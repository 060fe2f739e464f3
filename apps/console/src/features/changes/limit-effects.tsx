import {
  limitWithCalendar,
  UNTIL_LIFTED,
  type ChangeReceipt,
  type LimitEffect,
  type LimitPhase,
  type LimitSchedule,
} from '@spillway/contracts';
import clsx from 'clsx';
import type { ReactNode } from 'react';
import { Badge } from '../../ui/badge';
import { ShowMore } from '../../ui/data-table';
import { formatCount, formatTime, plural } from '../../ui/format';
import { KeyText } from '../../ui/key-text';
import { useShown } from './use-shown';

const MASKS: Record<LimitEffect['masks'][number], string> = {
  block: 'stays blocked',
  temporary: 'no effect yet',
  override: 'overridden',
  shadow: 'not enforced',
  off: 'not enforced',
};

/** The limits in force before and after a change, as the server's dry run has them. */
export function LimitEffects({ change }: { change: ChangeReceipt }): ReactNode {
  const { effects, effectsLeftOut } = change;
  const { shown, more } = useShown(effects);
  if (effects.length === 0) return <p className="text-muted">No key’s limit changes.</p>;
  const namesPolicies = effects.some(
    ({ policy, customers }) => policy !== effects[0]!.policy || customers !== undefined,
  );
  return (
    <div
      role="group"
      aria-label="Limits in force"
      tabIndex={0}
      className="max-h-80 shrink-0 overflow-y-auto rounded-md border bg-surface"
    >
      <table className="w-full table-fixed text-left wrap-anywhere">
        <thead className="sticky top-0 bg-canvas text-xs text-muted">
          <tr className="*:px-3 *:py-1 *:font-medium">
            <th className="w-1/4">Limit of</th>
            <th>Before</th>
            <th>After</th>
          </tr>
        </thead>
        <tbody>
          {shown.map((effect, index) => (
            <tr key={index} className="border-t align-top *:px-3 *:py-1.5">
              <th scope="row" className="font-medium">
                <Subject effect={effect} />
                {namesPolicies && (
                  <p className="text-xs font-normal text-muted">in {effect.policy}</p>
                )}
              </th>
              <td className="text-muted">
                <Schedule schedule={effect.before} effect={effect} />
              </td>
              <td>
                <Schedule schedule={effect.after} effect={effect} />
                <span className="flex flex-wrap gap-1">
                  {effect.masks.map((mask) => (
                    <Badge key={mask} tone="warn">
                      {MASKS[mask]}
                    </Badge>
                  ))}
                </span>
              </td>
            </tr>
          ))}
        </tbody>
      </table>
      <ShowMore query={more} />
      {!more.hasNextPage && effectsLeftOut > 0 && (
        <p className="border-t px-3 py-1.5 text-muted">and {formatCount(effectsLeftOut)} more</p>
      )}
    </div>
  );
}

function Subject({
  effect: { subject, name, customerName, customers },
}: {
  effect: LimitEffect;
}): ReactNode {
  if (subject === 'policy') return 'Keys with no override or plan';
  if (subject === 'plan') {
    return (
      <>
        Plan {name}{' '}
        {customers !== undefined && (
          <p className="text-xs font-normal text-muted">{plural(customers, 'customer')}</p>
        )}
      </>
    );
  }
  return (
    <>
      <KeyText value={name} />
      {subject === 'prefix' && '…'}{' '}
      {customerName && <p className="text-xs font-normal text-muted">{customerName}</p>}
    </>
  );
}

interface ScheduleProps {
  schedule: LimitSchedule | null;
  effect: LimitEffect;
}

function Schedule({ schedule, effect }: ScheduleProps): ReactNode {
  if (!schedule) return 'No policy';
  const changesMode = effect.before?.mode !== effect.after?.mode && effect.before && effect.after;
  return (
    <>
      {schedule.phases.map((phase, index) => (
        <div key={index} className={clsx(index > 0 && 'mt-1')}>
          {index > 0 && <span className="text-muted">then </span>}
          <span className={clsx(index === 0 && schedule === effect.after && 'font-medium')}>
            {limitWithCalendar(phase.limit)}
          </span>{' '}
          <p className="text-xs text-muted">{termsOf(phase, effect)}</p>
        </div>
      ))}
      {changesMode && <p className="text-xs text-muted">mode: {schedule.mode}</p>}
    </>
  );
}

/** Where a limit comes from and when it ends, less what the row's heading says. */
function termsOf(
  { source, plan, prefix, until }: LimitPhase,
  { subject, name }: LimitEffect,
): string {
  return [
    source === 'policy' && subject !== 'policy' && 'the policy’s own',
    plan !== null && subject !== 'plan' && `plan ${plan}`,
    prefix !== null && !(subject === 'prefix' && prefix === name) && `as for ${prefix}…`,
    until !== null && `until ${until === UNTIL_LIFTED ? 'lifted' : formatTime(until)}`,
  ]
    .filter(Boolean)
    .join(', ');
}
