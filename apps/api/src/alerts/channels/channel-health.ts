import type { ChannelHealth } from '@spillway/contracts';
import type { StoredChannel } from './channels.store';

/** A channel's worst current problem. `retrying` counts its messages that failed and still wait. */
export function healthOf(
  { disabled, pausedUntil, lastAttempt }: StoredChannel,
  retrying: number,
): ChannelHealth {
  if (disabled) return 'off';
  if (pausedUntil) return 'paused';
  if (retrying > 0) return 'retrying';
  if (!lastAttempt) return 'untried';
  if (!lastAttempt.ok) return 'failed';
  return lastAttempt.refused ? 'partial' : 'ok';
}
