import type { Priority, PriorityFigures } from '@spillway/contracts';
import type { ReactNode } from 'react';
import { formatCompact, formatCount, formatDuration } from '../../ui/format';
import { Panel } from '../../ui/page';
import { spanHint } from './span';
import { useSources } from './use-usage';

const LABELS: Record<Priority, string> = { high: 'High', normal: 'Normal', low: 'Low' };

const wait = (ms: number | undefined): string =>
  ms === undefined ? '–' : formatDuration(Math.round(ms));
const mean = (calls: number): string =>
  calls > 0 && calls < 0.1 ? '< 0.1' : formatCompact(Math.round(calls * 10) / 10);

const ROWS: [label: string, read: (figures: PriorityFigures) => string][] = [
  ['Calls that waited', ({ waited }) => formatCount(waited)],
  ['Median wait', ({ waitMs }) => wait(waitMs?.p50)],
  ['p99 wait', ({ waitMs }) => wait(waitMs?.p99)],
  ['In queues', ({ meanWaiting }) => mean(meanWaiting)],
  ['Holding slots', ({ meanRunning }) => mean(meanRunning)],
];

/** Only for a policy whose calls have waited or held slots. */
export function PrioritiesPanel({ policy }: { policy: string }): ReactNode {
  const { data } = useSources(policy);
  if (!data?.priorities.length) return null;
  return (
    <Panel title="By priority" hint={spanHint(data)}>
      <table className="w-full tabular-nums">
        <thead>
          <tr className="text-xs text-muted">
            <td />
            {data.priorities.map(({ priority }) => (
              <th key={priority} scope="col" className="pl-3 text-right font-medium">
                {LABELS[priority]}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {ROWS.map(([label, read]) => (
            <tr key={label}>
              <th scope="row" className="pt-1.5 text-left font-normal text-muted">
                {label}
              </th>
              {data.priorities.map((figures) => (
                <td key={figures.priority} className="pt-1.5 pl-3 text-right whitespace-nowrap">
                  {read(figures)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      <p className="mt-2 text-xs text-muted">
        Queues and slots are each second’s peak, added over instances and averaged over the range.
      </p>
    </Panel>
  );
}
