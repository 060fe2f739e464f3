import uPlot from 'uplot';
import { formatCompact, formatTime } from '../format';
import { canvasFill, themeColour, type Paint } from './paint';

export interface Series {
  label: string;
  paint: Paint;
  /** One for each step; `null` where nothing is known, which is drawn as a gap. */
  values: (number | null)[];
  /** Drawn as a dashed line over the stacked bars. */
  line?: boolean;
}

export interface Marker {
  atMs: number;
  label: string;
}

export interface Timeline {
  startMs: number;
  stepMs: number;
  series: Series[];
  markers?: Marker[];
}

/** Bars become running sums, each standing on the one before. Lines go last, to lie on top. */
function stacked(series: Series[]): Series[] {
  const sums: Series[] = [];
  for (const bars of series.filter(({ line }) => !line)) {
    const below = sums.at(-1)?.values;
    const values = bars.values.map((value, at) =>
      value === null ? null : value + (below?.[at] ?? 0),
    );
    sums.push({ ...bars, values });
  }
  return [...sums, ...series.filter(({ line }) => line)];
}

/** The room around the bars, in pixels, for the axes and the markers' dots. */
export const PLOT_INSET = { top: 8, right: 12, bottom: 24, left: 40 };

const WIDEST_BAR_PX = 40;

/** On whole pixels, so that neighbouring layers neither bleed into each other nor leave a seam. */
function layerOfBars(plot: uPlot, layer: number): uPlot.Series.Paths {
  const fill = new Path2D();
  const [middlesMs, sums] = [plot.data[0], plot.data[layer]!];
  const stepPx = plot.bbox.width / middlesMs.length;
  const gapPx =
    stepPx < 4 ? 0 : Math.round(Math.max(1, stepPx / 5, stepPx - WIDEST_BAR_PX * uPlot.pxRatio));
  const yOf = (value: number): number => Math.round(plot.valToPos(value, 'y', true));
  for (let at = 0; at < middlesMs.length; at++) {
    const left = Math.round(plot.bbox.left + at * stepPx + gapPx / 2);
    const right = Math.round(plot.bbox.left + (at + 1) * stepPx - gapPx / 2);
    const [sum, below] = [sums[at] ?? 0, layer > 1 ? (plot.data[layer - 1]![at] ?? 0) : 0];
    // One rejection among a million calls still shows.
    const height = Math.max(1, yOf(below) - yOf(sum));
    if (sum > below) fill.rect(left, yOf(below) - height, right - left, height);
  }
  return { fill };
}

export function plotData({ startMs, stepMs, series }: Timeline): uPlot.AlignedData {
  const middlesMs = series[0]!.values.map((_, at) => startMs + (at + 0.5) * stepMs);
  return [middlesMs, ...stacked(series).map(({ values }) => values)];
}

function timeLabel(epochMs: number, tickMs: number): string {
  if (tickMs < 60_000) return formatTime(epochMs, 'second');
  const minute = formatTime(epochMs, 'minute');
  return minute === '00:00' || tickMs >= 86_400_000 ? formatTime(epochMs, 'day') : minute;
}

/** A narrow chart sets its times closer, unless they would show seconds and so run together. */
function tickSpacePx(spanMs: number, widthPx: number): number {
  const [closePx, roomyPx] = [44, 76];
  const wouldShowSeconds = (30_000 / spanMs) * widthPx >= closePx;
  return widthPx < 400 && !wouldShowSeconds ? closePx : roomyPx;
}

/** A base line under every known step, so that zero does not look like a gap; and the markers. */
function drawOverlay(plot: uPlot, { startMs, stepMs, series, markers = [] }: Timeline): void {
  const { ctx, bbox } = plot;
  const pixel = uPlot.pxRatio;
  const xOf = (epochMs: number): number => Math.round(plot.valToPos(epochMs, 'x', true));
  ctx.save();
  ctx.fillStyle = themeColour('admitted');
  series[0]!.values.forEach((value, at) => {
    const left = xOf(startMs + at * stepMs);
    const right = xOf(startMs + (at + 1) * stepMs);
    if (value !== null) ctx.fillRect(left, bbox.top + bbox.height, right - left, pixel);
  });
  ctx.fillStyle = themeColour('accent');
  for (const x of markers.map(({ atMs }) => xOf(atMs))) {
    if (x < bbox.left || x > bbox.left + bbox.width) continue;
    ctx.fillRect(x, bbox.top, pixel, bbox.height);
    ctx.beginPath();
    ctx.arc(x + pixel / 2, bbox.top - 2 * pixel, 3 * pixel, 0, 2 * Math.PI);
    ctx.fill();
  }
  ctx.restore();
}

/** `current` gives the newest timeline, since the plot outlives the data it was made with. */
export function plotOptions(current: () => Timeline): Omit<uPlot.Options, 'width' | 'height'> {
  const axis: uPlot.Axis = {
    stroke: themeColour('muted'),
    font: '11px "Inter Variable", sans-serif',
    ticks: { show: false },
  };
  return {
    ms: 1,
    legend: { show: false },
    padding: [PLOT_INSET.top, PLOT_INSET.right, 0, 0],
    // uPlot's own cursor follows only a mouse.
    cursor: { show: false },
    scales: {
      x: {
        range: () => {
          const { startMs, stepMs, series } = current();
          return [startMs, startMs + series[0]!.values.length * stepMs];
        },
      },
      y: { range: (_plot, _least, most) => [0, most > 0 ? most * 1.08 : 1] },
    },
    axes: [
      {
        ...axis,
        size: PLOT_INSET.bottom,
        space: (_plot, _axis, fromMs, toMs, widthPx) => tickSpacePx(toMs - fromMs, widthPx),
        grid: { show: false },
        values: (_plot, ticks, _axis, _space, tickMs) => ticks.map((at) => timeLabel(at, tickMs)),
      },
      {
        ...axis,
        size: PLOT_INSET.left,
        space: 36,
        grid: { stroke: themeColour('line'), width: 1 },
        values: (_plot, ticks) => ticks.map(formatCompact),
      },
    ],
    series: [
      {},
      ...stacked(current().series).map(({ paint, line }): uPlot.Series => {
        const points = { show: false };
        return line
          ? { points, stroke: themeColour(paint), width: 1.25, dash: [5, 4] }
          : { points, fill: canvasFill(paint), width: 0, paths: layerOfBars };
      }),
    ],
    hooks: {
      draw: [(plot) => drawOverlay(plot, current())],
    },
  };
}
