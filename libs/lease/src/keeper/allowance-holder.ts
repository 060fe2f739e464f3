import type { LedgerMessage, Notice } from '@spillway/contracts';
import { TUNING } from '../tuning';

export type NoticeBody = Omit<Notice, 'type' | 'session' | 'seq' | 'after'>;

/** An instance that has the right to allowances, or may still act as if it had. */
export class AllowanceHolder {
  session = -1;
  policies: readonly string[] = [];
  lapsesAtUs = 0;
  roundTripUs = 0;
  /** The last notice that it has obeyed. */
  confirmed = 0;
  /** Since when a closure has waited for it in vain. No other waits for it until it confirms again. */
  silentSinceUs: number | undefined;
  /** The latest notice whose keys were freed in part, without its word. */
  overdueSeq = 0;
  private lastSent = 0;

  constructor(
    readonly id: string,
    private readonly send: (holder: string, message: LedgerMessage) => void,
  ) {}

  /** One round trip to hear and confirm, and one more if it has spending to report first. */
  get patienceUs(): number {
    return TUNING.confirmPatienceUs + 2 * this.roundTripUs;
  }

  beginSession(session: number): void {
    this.session = session;
    this.lastSent = 0;
  }

  notify(seq: number, body: NoticeBody): void {
    const { session, lastSent } = this;
    this.lastSent = seq;
    this.send(this.id, { type: 'notice', session, seq, after: lastSent, ...body });
  }
}
