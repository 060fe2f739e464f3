import type { AlertResolution, AlertState } from '@spillway/contracts';

/** Instances reconnect within this after a restart, so a shorter silence is not "no data" yet. */
export const NO_DATA_GRACE_MS = 60_000;
export const NO_DATA_CLOSES_AFTER_MS = 24 * 3_600_000;

/**
 * What one evaluation saw of one subject. `near` is just under the threshold: too little to start
 * an alert and too much to end one. `displaced` is unmeasured because worse keys took every place.
 */
export type Signal = 'breached' | 'near' | 'clear' | 'displaced' | 'no-data';

export interface AlertLifecycle {
  state: AlertState;
  startedAtMs: number;
  firedAtMs: number | null;
  clearSinceMs: number | null;
  blindSinceMs: number | null;
  resolution: AlertResolution | null;
}

export interface RuleTiming {
  nowMs: number;
  forMs: number;
  clearAfterMs: number;
  /** Evaluation stood still for a while, and time that nobody watched proves nothing. */
  resumed: boolean;
}

function steady(state: AlertState, startedAtMs: number, firedAtMs: number | null): AlertLifecycle {
  return {
    state,
    startedAtMs,
    firedAtMs,
    clearSinceMs: null,
    blindSinceMs: null,
    resolution: null,
  };
}

/** One alert after one evaluation; undefined where there is none, or a pending one lapsed. */
export function advance(
  before: AlertLifecycle | undefined,
  signal: Signal,
  { nowMs, forMs, clearAfterMs, resumed }: RuleTiming,
): AlertLifecycle | undefined {
  if (signal === 'breached') {
    const startedAtMs = before?.startedAtMs ?? nowMs;
    const firedAtMs = before?.firedAtMs ?? (nowMs - startedAtMs >= forMs ? nowMs : null);
    return steady(firedAtMs === null ? 'pending' : 'firing', startedAtMs, firedAtMs);
  }
  if (!before) return undefined;

  const { startedAtMs, firedAtMs } = before;
  const open = steady(before.state, startedAtMs, firedAtMs);
  const since = (sinceMs: number | null): number => (resumed ? nowMs : (sinceMs ?? nowMs));

  if (signal === 'no-data') {
    const blindSinceMs = since(before.blindSinceMs);
    const blindMs = nowMs - blindSinceMs;
    if (blindMs < NO_DATA_GRACE_MS) return { ...open, blindSinceMs };
    if (firedAtMs === null) return undefined;
    if (blindMs < NO_DATA_CLOSES_AFTER_MS) return { ...open, blindSinceMs, state: 'no-data' };
    return { ...open, state: 'resolved', resolution: 'no-data' };
  }
  if (firedAtMs === null) return undefined;
  if (signal === 'near') return { ...open, state: 'firing' };

  const clearSinceMs = since(before.clearSinceMs);
  if (nowMs - clearSinceMs < clearAfterMs) return { ...open, clearSinceMs };
  return { ...open, state: 'resolved', resolution: signal === 'clear' ? 'recovered' : 'displaced' };
}
