import type { ReactNode } from 'react';
import { formatTime } from '../../ui/format';
import { Notice } from '../../ui/notice';
import { useClock } from '../../ui/time';
import { Refuser } from './cause-words';
import type { BucketState } from './next-call';

interface ParentStopsProps {
  parents: BucketState[] | undefined;
  /** A line of text, for a table's cell. */
  brief?: boolean;
}

/** The parents that let no call pass: a block or a pause there stops the child too. */
export function ParentStops({ parents = [], brief }: ParentStopsProps): ReactNode {
  return parents
    .filter(({ policy }) => policy.mode === 'enforce')
    .map((parent) => <ParentStop key={parent.policy.name} parent={parent} brief={brief} />);
}

function ParentStop({ parent, brief }: { parent: BucketState; brief?: boolean }): ReactNode {
  const { policy, balance, pausedUntil } = parent;
  const isPaused = useClock((nowMs) => !!pausedUntil && Date.parse(pausedUntil) > nowMs);
  if (balance.capacity > 0 && !isPaused) return null;
  const stop = (
    <>
      Its parent, key <Refuser policy={policy.name} keyName={balance.key} />, is{' '}
      {balance.capacity === 0 ? 'blocked' : `paused until ${formatTime(pausedUntil!)}`}
    </>
  );
  if (brief) return <p className="text-xs text-warn">{stop}</p>;
  return (
    <Notice tone="warn" title={stop}>
      No call that charges that key passes, whatever is left here.
    </Notice>
  );
}
