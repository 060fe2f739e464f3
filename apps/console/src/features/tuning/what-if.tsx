import type { CallCounts, WhatIf as Result, WhatIfInput } from '@spillway/contracts';
import { useQuery } from '@tanstack/react-query';
import { FlaskConical } from 'lucide-react';
import { useState, type ReactNode } from 'react';
import { useRange } from '../../data/range';
import { Button } from '../../ui/button';
import { Swatch } from '../../ui/charts/paint';
import { TimeChart } from '../../ui/charts/time-chart';
import { DataTable, type Column } from '../../ui/data-table';
import { Stat, Stats } from '../../ui/facts';
import { Select } from '../../ui/fields';
import { formatCount, formatShare, plural, shareOf } from '../../ui/format';
import { Meter } from '../../ui/meter';
import { Notice } from '../../ui/notice';
import { SaveRefused } from '../changes/change-preview';
import { rangeInWords, timeInWords } from '../usage/span-words';
import { callsOf } from '../usage/traffic-panel';
import { BlindSpots } from './blind-spots';
import { replay, REPLAYABLE_MS } from './replay';

const WINDOWS = [
  { value: '15m', label: 'Last 15 minutes' },
  { value: '1h', label: 'Last hour' },
  { value: '6h', label: 'Last 6 hours' },
  { value: '24h', label: 'Last 24 hours' },
];
const SELECTED = { value: 'selected', label: 'The selected range' };

type KeyOutcome = Result['keys'][number];

interface WhatIfProps {
  policy: string;
  /** Undefined while what is typed is not a valid limit. */
  proposal: Pick<WhatIfInput, 'change' | 'keepRates' | 'override'> | undefined;
  /** With it, the keys that gain and lose are listed. */
  keyColumn?: Column<KeyOutcome>;
}

/** Replays recorded demand through a limit that is not saved. A result goes once the limit is edited. */
export function WhatIf({ policy, proposal, keyColumn }: WhatIfProps): ReactNode {
  const { fixed, spanMs, params } = useRange();
  const windows = fixed && spanMs <= REPLAYABLE_MS ? [SELECTED, ...WINDOWS] : WINDOWS;
  const [chosen, setWindow] = useState(SELECTED.value);
  const window = windows.some(({ value }) => value === chosen) ? chosen : '24h';
  const range = window === SELECTED.value ? params : { window };
  const [progress, setProgress] = useState(0);
  const query = useQuery({
    queryKey: ['what-if', policy, range, proposal],
    queryFn: ({ signal }) => {
      setProgress(0);
      return replay(policy, { ...proposal, ...range, limit: 50 }, signal, setProgress);
    },
    enabled: false,
    gcTime: 0,
  });
  return (
    <div className="flex flex-col gap-3">
      <div className="flex flex-wrap items-center gap-2">
        <Button
          icon={FlaskConical}
          busy={query.isFetching}
          disabled={!proposal}
          onClick={() => query.refetch()}
        >
          Replay traffic
        </Button>
        <Select
          aria-label="Traffic to replay"
          value={window}
          onChange={setWindow}
          options={windows}
        />
        {query.isFetching && (
          <div role="status" className="flex min-w-28 flex-1 items-center gap-2 text-xs text-muted">
            <Meter share={progress} className="flex-1" />
            {Math.round(progress * 100)}%
          </div>
        )}
      </div>
      {query.isFetched && (
        // The margin clears a dialog's footer, which lies over the end of what scrolls.
        <div key={query.dataUpdatedAt + query.errorUpdatedAt} ref={reveal} className="scroll-mb-20">
          {query.error && <SaveRefused error={query.error} />}
          {query.isSuccess && <Outcome result={query.data} keyColumn={keyColumn} />}
        </div>
      )}
    </div>
  );
}

function reveal(element: HTMLElement | null): void {
  element?.scrollIntoView({ block: 'nearest' });
}

const rejectedIn = (counts: CallCounts): number => counts.rejected + counts.shadowRejected;

function Outcome({
  result,
  keyColumn,
}: { result: Result } & Pick<WhatIfProps, 'keyColumn'>): ReactNode {
  const { before, series, keysGaining, keysLosing, keysReplayed } = result;
  const calls = callsOf(result);
  if (calls === 0) {
    return (
      <Notice>
        {result.keptFrom
          ? `No calls are kept second by second for that time. Replays reach back to ${timeInWords(result.keptFrom)}.`
          : 'No calls were recorded in that time. Try a longer span.'}
      </Notice>
    );
  }
  const share = (counts: CallCounts): string => formatShare(shareOf(rejectedIn(counts), calls));
  // The part of the span before the first call says nothing, and would squeeze the rest.
  const steps = series.slice(
    Math.max(
      0,
      series.findIndex((step) => step.calls > 0),
    ),
  );
  return (
    <section aria-label="Replay result" className="flex flex-col gap-3">
      <Stats>
        <Stat
          label="Rejected as it is"
          swatch={<Swatch paint="ink" line />}
          value={formatCount(rejectedIn(before))}
          detail={share(before)}
        />
        <Stat
          label="With this change"
          swatch={<Swatch paint="rejected" />}
          loud={rejectedIn(result) > rejectedIn(before)}
          value={formatCount(rejectedIn(result))}
          detail={share(result)}
        />
        {before.waited + result.waited > 0 && (
          <Stat
            label="Delayed"
            value={formatCount(result.waited)}
            detail={`from ${formatCount(before.waited)}`}
          />
        )}
      </Stats>
      {steps.length > 3 && rejectedIn(before) + rejectedIn(result) > 0 && (
        <TimeChart
          label="Rejections as it is and with this change"
          className="h-32"
          formatValue={formatCount}
          timeline={{
            startMs: Date.parse(steps[0]!.at),
            stepMs: result.stepMs,
            series: [
              {
                label: 'With this change',
                paint: 'rejected',
                values: steps.map((step) => step.refusedAfter),
              },
              {
                label: 'As it is',
                paint: 'ink',
                line: true,
                values: steps.map((step) => step.refusedBefore),
              },
            ],
          }}
        />
      )}
      <p className="text-muted">
        Replayed {plural(calls, 'call')} of {plural(keysReplayed, 'key')},{' '}
        {rangeInWords(result.from, result.to)}.
        {keysReplayed > 1 &&
          ` ${plural(keysGaining, 'key gains', 'keys gain')} and ${plural(keysLosing, 'loses', 'lose')}.`}
      </p>
      {keyColumn && result.keys.length > 0 && (
        <div className="max-h-64 overflow-y-auto rounded-md border">
          <DataTable
            label="Keys that gain or lose"
            rows={result.keys}
            rowId={({ key }) => key}
            empty={null}
            columns={[
              keyColumn,
              {
                header: 'As it is',
                numeric: true,
                cell: (key) => formatCount(rejectedIn(key.before)),
              },
              { header: 'After', numeric: true, cell: (key) => formatCount(rejectedIn(key)) },
              { header: 'Change', numeric: true, cell: (key) => <Change of={key} /> },
            ]}
          />
        </div>
      )}
      <BlindSpots of={result.blindSpots} open={keyColumn !== undefined} />
    </section>
  );
}

function Change({ of: key }: { of: KeyOutcome }): ReactNode {
  const more = rejectedIn(key) - rejectedIn(key.before);
  if (more === 0) return <span className="text-muted">same</span>;
  return (
    <span className={more > 0 ? 'text-danger' : 'text-good'}>
      {formatCount(Math.abs(more))} {more > 0 ? 'more' : 'fewer'}
    </span>
  );
}
