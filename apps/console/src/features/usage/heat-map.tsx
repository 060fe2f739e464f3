import type { Heatmap } from '@spillway/contracts';
import { Grid3x3 } from 'lucide-react';
import { useState, type ReactNode } from 'react';
import { useApi } from '../../data/queries';
import { useRange } from '../../data/range';
import { useStepCursor } from '../../ui/charts/use-step-cursor';
import { formatCount, formatDuration, formatTime, plural } from '../../ui/format';
import { Panel } from '../../ui/page';
import { EmptyState, Loaded } from '../../ui/states';
import { useSteadyRows } from '../../ui/steady-rows';
import { ChangeLimitButton, KeyLink } from '../keys/key-links';
import { spanHint } from './span';
import { unlessUncounted } from './traffic-panel';

/** Stronger as well as redder, so that the scale reads without colour. */
const SHADES = [0.18, 0.36, 0.56, 0.78, 1];

/** On a logarithmic scale, or one flood would wash out every other key. */
const shadeOf = (count: number, most: number): number =>
  Math.min(Math.floor((Math.log(count) / Math.log(most + 1)) * SHADES.length), SHADES.length - 1);

export function HeatMapPanel(): ReactNode {
  const { params, refresh } = useRange();
  const query = useApi<Heatmap>(
    '/usage/heatmap',
    { ...params, limit: 10, points: 60 },
    { ...refresh, everyMs: refresh.everyMs * 4 },
  );
  const map = query.data?.rows.length ? query.data : undefined;
  return (
    <Panel
      title="When keys were exhausted"
      hint={spanHint(query.data, map && `Exhausted calls per ${formatDuration(map.stepMs)}`)}
      actions={map && <Scale most={map.max} />}
    >
      <Loaded query={query}>
        {() =>
          map ? (
            <HeatMap map={map} />
          ) : (
            unlessUncounted(
              query.data,
              <EmptyState icon={Grid3x3} title="Nothing to map">
                Choose a longer range to see whether keys are exhausted together, or each on its
                own.
              </EmptyState>,
            )
          )
        }
      </Loaded>
    </Panel>
  );
}

function Scale({ most }: { most: number }): ReactNode {
  return (
    <p className="flex items-center gap-0.5 text-xs text-muted">
      <span className="mr-1">1</span>
      {SHADES.map((opacity) => (
        <span key={opacity} className="size-2.5 rounded-xs bg-rejected" style={{ opacity }} />
      ))}
      <span className="ml-1">{formatCount(most)}</span>
    </p>
  );
}

function HeatMap({ map }: { map: Heatmap }): ReactNode {
  const { select } = useRange();
  const idOf = ({ policy, key }: Heatmap['rows'][number]): string => `${policy}/${key}`;
  const { rows, whileHovered } = useSteadyRows(map.rows, idOf);
  const [pointedId, setPointedId] = useState<string>();
  const startMs = (step: number): number => Date.parse(map.from) + step * map.stepMs;
  const zoom = (from: number, to: number): void =>
    select(startMs(from), Math.min(startMs(to), Date.now()));
  const { step, selection, keys, pointer } = useStepCursor(map.rows[0]!.cells.length, zoom);
  const pointed = step === undefined ? undefined : { id: pointedId, step };
  const marked: [number, number] | undefined =
    selection ?? (pointed && [pointed.step, pointed.step + 1]);
  const timeStyle = map.stepMs < 60_000 ? 'second' : 'dayAndSecond';
  const count = pointed && rows.find((row) => idOf(row) === pointed.id)?.cells[pointed.step];

  return (
    <div className="grid grid-cols-[fit-content(min(14rem,35%))_minmax(0,1fr)_auto] items-center gap-x-3">
      <ul className="col-span-3 grid grid-cols-subgrid" {...whileHovered}>
        {rows.map((row) => (
          <li key={idOf(row)} className="col-span-3 grid h-6.5 grid-cols-subgrid items-center">
            <span className="truncate text-xs">
              <KeyLink policy={row.policy} keyName={row.key} />{' '}
              <span className="text-muted">in {row.policy}</span>
            </span>
            <div
              role="img"
              aria-label={`Exhausted in ${row.cells.filter(Boolean).length} of ${plural(row.cells.length, 'step')}`}
              className="cursor-zoom-in touch-pan-y touch-pinch-zoom select-none"
              onPointerEnter={() => setPointedId(idOf(row))}
              onFocus={() => setPointedId(idOf(row))}
              onClick={() => step !== undefined && zoom(step - 2, step + 3)}
              {...keys}
              {...pointer}
            >
              <svg
                viewBox={`0 0 ${row.cells.length} 1`}
                preserveAspectRatio="none"
                className="h-5.5 w-full"
              >
                <Cells cells={row.cells} most={map.max} />
                {marked && (
                  <rect
                    x={marked[0]}
                    width={marked[1] - marked[0]}
                    height={1}
                    className="fill-accent/25"
                  />
                )}
              </svg>
            </div>
            <ChangeLimitButton policy={row.policy} keyName={row.key} />
          </li>
        ))}
      </ul>
      <p className="col-start-2 mt-1 flex justify-between gap-2 text-xs whitespace-nowrap text-muted">
        <span>{formatTime(map.from, timeStyle)}</span>
        {pointed && (
          <span className="truncate text-ink">
            {formatTime(startMs(pointed.step), timeStyle)}:{' '}
            {typeof count === 'number' ? plural(count, 'exhausted call') : 'no reports'}
          </span>
        )}
        <span>{formatTime(map.to, timeStyle)}</span>
      </p>
    </div>
  );
}

/** One path for each shade, not an element for each cell. A step with no reports stays blank. */
function Cells({ cells, most }: { cells: (number | null)[]; most: number }): ReactNode {
  const where = (matches: (count: number) => boolean): string =>
    cells
      .map((count, step) => (count !== null && matches(count) ? `M${step} 0h.86v1h-.86z` : ''))
      .join('');
  return (
    <>
      <path d={where((count) => count === 0)} className="fill-sunken" />
      {SHADES.map((opacity, shade) => (
        <path
          key={shade}
          d={where((count) => count > 0 && shadeOf(count, most) === shade)}
          opacity={opacity}
          className="fill-rejected"
        />
      ))}
    </>
  );
}
