import { isQuota } from '../quota';
import type { KeyState } from './key-state';

/**
 * connected ─ no answer within the time-out ─▶ stalled ─ prompt answers ─▶ connected
 * connected ─ lost, and being opened again at once ─▶ reconnecting ─ the time-out ─▶ disconnected
 * any ─ lost ─▶ disconnected, and any ─ opened ─▶ connected
 *
 * `stalled` and `disconnected` are outages. While `reconnecting`, calls wait.
 */
export type ConnectionState = 'connected' | 'stalled' | 'reconnecting' | 'disconnected';

/** Whether the ledger is within reach. */
export class LedgerConnection {
  state: ConnectionState = 'disconnected';
  /** A quota's grants are stored before they are sent, so they alone wait for a slow database. */
  areQuotasStalled = false;
  /** While reconnecting: when that becomes an outage, on the wake-up timer's running clock. */
  givesUpAtUs = Infinity;

  get inOutage(): boolean {
    return this.state === 'stalled' || this.state === 'disconnected';
  }

  get isOpen(): boolean {
    return this.state === 'connected' || this.state === 'stalled';
  }

  /** Whether this key's calls must be decided without the ledger. */
  isCutOff(state: KeyState, nowUs: number): boolean {
    if (this.inOutage || state.phase === 'parked') return true;
    if (this.areQuotasStalled && isQuota(state.limit)) return true;
    return state.policy.wasJustRefused(state, nowUs);
  }
}
