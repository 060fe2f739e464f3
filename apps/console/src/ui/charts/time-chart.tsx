import clsx from 'clsx';
import { useEffect, useRef, type ReactNode } from 'react';
import uPlot from 'uplot';
import { formatTime } from '../format';
import { useTheme } from '../theme';
import { Swatch } from './paint';
import { PLOT_INSET, plotData, plotOptions, type Timeline } from './plot-options';
import { CURSOR_KEYS_HINT, useStepCursor } from './use-step-cursor';

interface TimeChartProps {
  label: string;
  timeline: Timeline;
  formatValue(value: number): string;
  onSelectRange?(fromMs: number, toMs: number): void;
  className?: string;
}

/** Stacked bars over time. A mouse, a finger or the keyboard reads a step, or selects a range. */
export function TimeChart({ timeline, className = 'h-52', ...props }: TimeChartProps): ReactNode {
  const frame = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(undefined);
  const drawn = useRef(timeline);
  const theme = useTheme();
  const shape = timeline.series.map(({ label }) => label).join();
  const steps = timeline.series[0]!.values.length;
  const { onSelectRange } = props;
  const msAt = (step: number): number => timeline.startMs + step * timeline.stepMs;
  const { step, selection, keys, pointer } = useStepCursor(
    steps,
    onSelectRange && ((from, to) => onSelectRange(msAt(from), Math.min(msAt(to), Date.now()))),
  );

  useEffect(() => {
    drawn.current = timeline;
    if (plot.current?.series.length === timeline.series.length + 1) {
      plot.current.setData(plotData(timeline));
    }
  }, [timeline]);

  useEffect(() => {
    const element = frame.current!;
    const size = (): { width: number; height: number } => ({
      width: element.clientWidth,
      height: element.clientHeight,
    });
    const options = plotOptions(() => drawn.current);
    const made = new uPlot({ ...options, ...size() }, plotData(drawn.current), element);
    const resizing = new ResizeObserver(() => made.setSize(size()));
    resizing.observe(element);
    plot.current = made;
    return () => {
      resizing.disconnect();
      made.destroy();
    };
  }, [theme, shape]);

  const percent = (count: number): string => `${(100 * count) / steps}%`;
  return (
    <figure
      aria-label={props.label}
      className={clsx('group/chart relative rounded select-none', className)}
      {...keys}
    >
      <div ref={frame} className="absolute inset-0 overflow-hidden" />
      <div
        className="absolute cursor-crosshair touch-pan-y touch-pinch-zoom"
        style={PLOT_INSET}
        {...pointer}
      >
        {selection && (
          <div
            className="absolute inset-y-0 bg-accent/16"
            style={{ left: percent(selection[0]), width: percent(selection[1] - selection[0]) }}
          />
        )}
        {step !== undefined && (
          <div className="absolute inset-y-0 w-px bg-muted" style={{ left: percent(step + 0.5) }} />
        )}
      </div>
      <div aria-live="polite">
        {step !== undefined && (
          <Readout timeline={timeline} step={step} formatValue={props.formatValue} />
        )}
      </div>
      {onSelectRange && (
        <p className="absolute top-full right-1 mt-0.5 hidden text-[0.6875rem]/3 text-muted group-focus-visible/chart:block">
          {CURSOR_KEYS_HINT}
        </p>
      )}
    </figure>
  );
}

type ReadoutProps = Pick<TimeChartProps, 'timeline' | 'formatValue'> & { step: number };

function Readout({ timeline, step, formatValue }: ReadoutProps): ReactNode {
  const { startMs, stepMs, series, markers = [] } = timeline;
  const steps = series[0]!.values.length;
  const across = step / steps;
  const atMs = startMs + step * stepMs;
  const reachMs = stepMs * Math.max(1, steps / 100);
  return (
    <div
      className="popup pointer-events-none absolute top-2 z-10 flex w-52 flex-col gap-0.5 px-3 py-2 text-xs"
      style={
        across < 0.5
          ? { left: `min(${across * 100}% + 4rem, 100% - 13rem)` }
          : { right: `min(${(1 - across) * 100}% + 0.5rem, 100% - 13rem)` }
      }
    >
      <p className="text-muted">{formatTime(atMs)}</p>
      {series[0]!.values[step] === null ? (
        <p>No reports</p>
      ) : (
        series.map(({ label, paint, line, values }) => (
          <p key={label} className="flex items-center gap-1.5">
            <Swatch paint={paint} line={line} />
            {label}
            <span className="ml-auto font-medium tabular-nums">
              {formatValue(values[step] ?? 0)}
            </span>
          </p>
        ))
      )}
      {markers
        .filter((marker) => Math.abs(marker.atMs - atMs - stepMs / 2) <= reachMs)
        .slice(0, 4)
        .map((marker, index) => (
          <p key={index} className="mt-1 border-t pt-1 text-accent wrap-anywhere">
            {marker.label}
          </p>
        ))}
    </div>
  );
}
