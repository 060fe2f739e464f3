import { DEFAULT_WINDOW, durationMs, durationSchema } from '@spillway/contracts';
import { useUrlState } from '../ui/url-state';
import type { Params } from './api';
import type { Refresh } from './queries';

export interface Range {
  /** For the API, and for links that keep the range. */
  params: Params;
  /** Set while the range slides with the clock; otherwise `fixed` is. */
  window: string | undefined;
  fixed: { fromMs: number; toMs: number } | undefined;
  spanMs: number;
  /** Longer ranges change more slowly, and are read less often. */
  refresh: Required<Refresh>;
  setWindow(window: string): void;
  select(fromMs: number, toMs: number): void;
}

const MIN_SPAN_MS = 10_000;

/** The span of time that the page shows: `?window=`, or `?from=&to=` after a drag on a chart. */
export function useRange(): Range {
  const [url, setUrl] = useUrlState({ window: DEFAULT_WINDOW, from: '', to: '' });
  const [fromMs, toMs] = [Date.parse(url.from), Date.parse(url.to)];
  const fixed = fromMs < toMs ? { fromMs, toMs } : undefined;
  const window = durationSchema.safeParse(url.window).data ?? DEFAULT_WINDOW;
  const spanMs = fixed ? toMs - fromMs : durationMs(window);
  const toSecond = (epochMs: number): string =>
    new Date(Math.round(epochMs / 1000) * 1000).toISOString();
  return {
    params: fixed
      ? { from: toSecond(fromMs), to: toSecond(toMs) }
      : { window: window === DEFAULT_WINDOW ? undefined : window },
    window: fixed ? undefined : window,
    fixed,
    spanMs,
    refresh: {
      topics: ['usage', 'policies'],
      everyMs: fixed ? 30_000 : Math.min(Math.max(spanMs / 1000, 900), 15_000),
    },
    setWindow: (next) => setUrl({ window: next, from: '', to: '' }, 'push'),
    select: (startMs, endMs) =>
      setUrl(
        { from: toSecond(Math.min(startMs, endMs - MIN_SPAN_MS)), to: toSecond(endMs) },
        'push',
      ),
  };
}
