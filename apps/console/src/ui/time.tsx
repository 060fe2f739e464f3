import { useSyncExternalStore, type ReactNode } from 'react';
import { formatRelative, formatTime } from './format';

const TICK_MS = 2000;

function watchClock(onTick: () => void): () => void {
  const timer = setInterval(onTick, TICK_MS);
  return () => clearInterval(timer);
}

/** A text, a count or a flag that depends on the time. It causes a render only when it changes. */
export const useClock = <Value extends string | number | boolean>(
  read: (nowMs: number) => Value,
): Value => useSyncExternalStore(watchClock, () => read(Date.now()));

/** "5 min ago" or "in 2 h", with the exact time on hover. */
export function Ago({ time }: { time: number | string }): ReactNode {
  const date = new Date(time);
  return (
    <time
      dateTime={date.toISOString()}
      title={formatTime(time, 'full')}
      className="whitespace-nowrap"
    >
      {useClock((nowMs) => formatRelative(date.getTime(), nowMs))}
    </time>
  );
}
