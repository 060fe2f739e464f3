import type { LiveEvent } from '@spillway/contracts';
import { useQueryClient } from '@tanstack/react-query';
import { usePathname } from 'next/navigation';
import { createContext, use, useEffect, useState, type ReactNode } from 'react';
import { followLive } from './live-stream';
import type { Topic } from './queries';
import { SESSION_KEY } from './query-client';
import { Refresher } from './refresher';
import { useCan } from './session';

interface Live {
  /** Since when the server has been out of reach, and since when updates have been paused. */
  lostAtMs: number | undefined;
  pausedAtMs: number | undefined;
  setPaused(paused: boolean): void;
}

const LiveContext = createContext<Live | undefined>(undefined);

export const useLive = (): Live => use(LiveContext)!;

const CHECK_EVERY_MS = 200;
/** For the role billing, which may not open the stream. */
const POLL_EVERY_MS = 10_000;

function topicsOf(event: LiveEvent): (Topic | 'everything')[] {
  if (event.type === 'hello') return ['everything'];
  if (event.type === 'changed') return [event.topic];
  if (event.type === 'policies') return ['policies', 'audit'];
  // A window slides on even when no usage arrives, so heartbeats count.
  return ['usage'];
}

interface LiveProviderProps {
  signedIn: boolean;
  children: ReactNode;
}

/** Keeps every query on screen current, by the topics in its `meta`. */
export function LiveProvider({ signedIn, children }: LiveProviderProps): ReactNode {
  const client = useQueryClient();
  const [refresher] = useState(() => new Refresher(client));
  const [lostAtMs, setLostAtMs] = useState<number>();
  const [pause, setPause] = useState<{ atMs: number; pathname: string }>();
  // Another page starts from fresh data, and may have no button to resume with.
  const pathname = usePathname();
  if (pause && pause.pathname !== pathname) setPause(undefined);
  const pausedAtMs = pause?.atMs;

  const mayFollow = useCan('viewer');
  useEffect(() => {
    if (!signedIn) return;
    if (!mayFollow) {
      const timer = setInterval(() => refresher.announce('everything'), POLL_EVERY_MS);
      return () => clearInterval(timer);
    }
    return followLive(
      (event) => {
        setLostAtMs(undefined);
        for (const topic of topicsOf(event)) refresher.announce(topic);
      },
      () => {
        setLostAtMs((sinceMs) => sinceMs ?? Date.now());
        void client.invalidateQueries({ queryKey: SESSION_KEY });
      },
    );
  }, [client, refresher, signedIn, mayFollow]);

  useEffect(() => {
    if (!signedIn || pausedAtMs !== undefined) return;
    const timer = setInterval(() => refresher.readWhatIsDue(Date.now()), CHECK_EVERY_MS);
    return () => clearInterval(timer);
  }, [refresher, signedIn, pausedAtMs]);

  const setPaused = (paused: boolean): void =>
    setPause(paused ? { atMs: Date.now(), pathname } : undefined);
  return (
    <LiveContext value={{ lostAtMs: signedIn ? lostAtMs : undefined, pausedAtMs, setPaused }}>
      {children}
    </LiveContext>
  );
}
