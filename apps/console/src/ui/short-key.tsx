import { useCallback, useSyncExternalStore, type ReactNode } from 'react';
import { cutsOf } from './key-cuts';
import { KeyText } from './key-text';

const LONGEST_UNCUT = 20;

/** The long keys on screen, by the function that tells each of a new cut. */
const shown = new Map<() => void, string>();
let cuts = new Map<string, number>();
let isDue = false;

/** Once for all the rows that come or go together. */
function recutSoon(): void {
  if (isDue) return;
  isDue = true;
  queueMicrotask(() => {
    isDue = false;
    cuts = cutsOf(shown.values());
    for (const notify of shown.keys()) notify();
  });
}

/** A key on one line. Where it does not fit, it loses what it shares with the others on screen. */
export function ShortKey({ value }: { value: string }): ReactNode {
  return value.length > LONGEST_UNCUT ? <LongKey value={value} /> : <KeyText value={value} />;
}

function LongKey({ value }: { value: string }): ReactNode {
  const watch = useCallback(
    (notify: () => void) => {
      shown.set(notify, value);
      recutSoon();
      return () => {
        shown.delete(notify);
        recutSoon();
      };
    },
    [value],
  );
  const cut = useSyncExternalStore(watch, () => cuts.get(value) ?? 0);
  if (cut === 0) return <KeyText value={value} />;
  return (
    // Named as a whole, or a screen reader would hear two words.
    <span
      role="img"
      aria-label={value}
      title={value}
      className="inline-flex max-w-full align-bottom [text-decoration:inherit]"
    >
      {/* The start gives way first, down to a few characters. Only then is the rest cut short. */}
      <span className="truncate">
        <KeyText value={value.slice(0, cut)} />
      </span>
      <span className="max-w-[calc(100%-5ch)] shrink-0 truncate">
        <KeyText value={value.slice(cut)} />
      </span>
    </span>
  );
}
