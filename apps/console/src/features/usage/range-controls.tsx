import { CalendarDays, Pause, Play, X } from 'lucide-react';
import type { ReactNode } from 'react';
import { useLive } from '../../data/live';
import { useRange } from '../../data/range';
import { Button } from '../../ui/button';
import { useOpenDialog } from '../../ui/dialog-host';
import { Segmented } from '../../ui/fields';
import { Ago } from '../../ui/time';
import { RangeDialog } from './range-dialog';
import { rangeInWords } from './span-words';

const WINDOWS = ['5m', '15m', '1h', '6h', '24h', '7d', '30d'];

export function RangeControls(): ReactNode {
  const open = useOpenDialog();
  const { window, fixed, setWindow } = useRange();
  const windows = window && !WINDOWS.includes(window) ? [window, ...WINDOWS] : WINDOWS;
  return (
    <>
      {fixed && (
        <Button icon={X} title="Back to the present" onClick={() => setWindow('15m')}>
          {rangeInWords(fixed.fromMs, fixed.toMs)}
        </Button>
      )}
      <Segmented
        aria-label="Time range"
        value={window ?? ''}
        onChange={setWindow}
        options={windows.map((value) => ({ value, label: value }))}
      />
      <Button
        icon={CalendarDays}
        aria-label="Choose dates"
        title="Choose dates"
        onClick={() => open((close) => <RangeDialog onClose={close} />)}
      />
      <PauseButton />
    </>
  );
}

export function PauseButton(): ReactNode {
  const { pausedAtMs, lostAtMs, setPaused } = useLive();
  if (pausedAtMs !== undefined) {
    return (
      <Button icon={Play} title="Resume" className="text-warn" onClick={() => setPaused(false)}>
        Paused <Ago time={pausedAtMs} />
      </Button>
    );
  }
  return (
    <Button title="Pause live updates" onClick={() => setPaused(true)}>
      <span aria-hidden className={`size-1.5 rounded-full ${lostAtMs ? 'bg-waited' : 'bg-good'}`} />
      <span className="max-sm:sr-only">{lostAtMs ? 'Offline' : 'Live'}</span>
      <Pause aria-hidden className="size-3 text-muted" />
    </Button>
  );
}
