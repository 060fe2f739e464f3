import {
  MAX_SLOT_ASKS_PER_MESSAGE,
  type SlotAnswer,
  type SlotAsk,
  type SlotAsks,
  type TrafficClass,
  type Turns,
} from '@spillway/contracts';
import { SLOT_RENEWAL_MS } from './timing';

export interface SlotHolderOptions {
  /** The longest that a call waits on the network. */
  readonly timeoutMs: number;
  send(message: SlotAsks): void;
  /** Runs `work` after this long and after pending I/O, without keeping the process alive. */
  later(delayMs: number, work: () => void): void;
}

interface Request extends TrafficClass {
  readonly policy: string;
  readonly key: string;
  readonly willWait: boolean;
  /** The slot outlives this process, and ends by itself after this long. */
  readonly forMs: number | undefined;
  /** How many slots of the key this process may hold while the server is out of reach. */
  readonly outageLimit: number;
}

/** asked → waiting → held → released; or asked → refused. Any state may go to released. */
interface Ticket {
  readonly id: number;
  state: 'asked' | 'waiting' | 'held' | 'refused' | 'released';
  inOutage: boolean;
  turns?: Turns | undefined;
  release(): void;
  readonly request: Request;
  readonly changed: () => void;
  /** In an outage, when a slot with a `forMs` ends, in renewals. */
  lastRenewal: number;
}

/** The instance's half of fleet-wide `maxConcurrent`. It starts disconnected, and so in an outage. */
export class SlotHolder {
  /** All that are live, except slots that the server holds for a set time. */
  private readonly tickets = new Map<number, Ticket>();
  private readonly heldByKey = new Map<string, number>();
  private outbox: SlotAsk[] = [];
  /** `stalled`: connected, but the last ask went unanswered. Asks go on, and calls do not wait for them. */
  private connection: 'connected' | 'stalled' | 'reconnecting' | 'disconnected' = 'disconnected';
  private lastId = 0;
  private renewals = 0;
  private isRenewing = false;

  constructor(private readonly options: SlotHolderOptions) {}

  /** `changed` is called when the ticket's state has, but never before this returns. */
  request(request: Request, changed: () => void): Ticket {
    const ticket: Ticket = {
      id: ++this.lastId,
      state: 'asked',
      inOutage: false,
      release: () => this.release(ticket),
      request,
      changed,
      lastRenewal: Infinity,
    };
    this.tickets.set(ticket.id, ticket);
    if (this.connection === 'stalled' || this.connection === 'disconnected')
      this.decideInOutage(ticket);
    this.restate(ticket);
    this.renewSoon();
    return ticket;
  }

  receive(answers: readonly SlotAnswer[]): void {
    for (const [id, answer, turns] of answers) {
      if (this.connection === 'stalled' && answer !== 'failed') this.connection = 'connected';
      const ticket = this.tickets.get(id);
      if (!ticket || ticket.state === 'held') continue;
      const before = ticket.state;
      ticket.inOutage = false;
      ticket.turns = turns;
      if (answer === 'failed') this.decideInOutage(ticket);
      else if (answer === 'granted') this.hold(ticket);
      else this.turnAway(ticket);
      if (ticket.state !== before || turns) ticket.changed();
    }
  }

  /** A server that has restarted learns from this what is running. */
  connected(): void {
    this.connection = 'connected';
    for (const ticket of this.tickets.values()) this.restate(ticket);
    this.flush();
  }

  /** A sound connection was lost and is being opened again at once. Calls wait for that, up to the time-out. */
  reconnecting(): void {
    if (this.connection === 'connected') this.connection = 'reconnecting';
    else if (this.connection === 'stalled') this.disconnected();
  }

  disconnected(): void {
    this.connection = 'disconnected';
    this.serveInOutage();
  }

  /** For a slot with a `forMs` that has been released by its id. */
  forget(id: number): void {
    this.tickets.get(id)?.release();
  }

  /** Sends what is waiting to be, at once. */
  flush(): void {
    const asks = this.outbox;
    this.outbox = [];
    if (this.connection === 'connected' || this.connection === 'stalled') {
      for (let at = 0; at < asks.length; at += MAX_SLOT_ASKS_PER_MESSAGE) {
        this.options.send({
          type: 'slot-asks',
          asks: asks.slice(at, at + MAX_SLOT_ASKS_PER_MESSAGE),
        });
      }
    }
    const isUnanswered = ({ id }: SlotAsk): boolean => this.tickets.get(id)?.state === 'asked';
    if (!asks.some(isUnanswered)) return;
    this.options.later(this.options.timeoutMs, () => {
      if (!asks.some(isUnanswered)) return;
      this.connection = this.connection === 'reconnecting' ? 'disconnected' : 'stalled';
      this.serveInOutage();
    });
  }

  private release(ticket: Ticket): void {
    const { state } = ticket;
    if (state === 'released' || state === 'refused') return;
    ticket.state = 'released';
    if (this.tickets.delete(ticket.id) && state === 'held') this.countHeld(ticket, -1);
    this.say('release', ticket);
    if (state === 'asked') ticket.changed();
    if (state === 'held' && this.connection !== 'connected') this.serveInOutage();
  }

  private hold(ticket: Ticket): void {
    const { forMs } = ticket.request;
    ticket.state = 'held';
    if (forMs !== undefined && !ticket.inOutage) return void this.tickets.delete(ticket.id);
    if (forMs !== undefined) ticket.lastRenewal = this.renewals + forMs / SLOT_RENEWAL_MS;
    this.countHeld(ticket, 1);
  }

  private turnAway(ticket: Ticket): void {
    const { willWait, outageLimit } = ticket.request;
    ticket.state = willWait && !(ticket.inOutage && outageLimit === 0) ? 'waiting' : 'refused';
    if (ticket.state === 'waiting') return;
    this.tickets.delete(ticket.id);
    // An ask that was only slow may yet be granted.
    if (ticket.inOutage) this.say('release', ticket);
  }

  private decideInOutage(ticket: Ticket): void {
    ticket.inOutage = true;
    const isWithinShare = (this.heldByKey.get(keyOf(ticket)) ?? 0) < ticket.request.outageLimit;
    if (isWithinShare) this.hold(ticket);
    else this.turnAway(ticket);
  }

  private serveInOutage(): void {
    if (this.connection === 'reconnecting') return;
    for (const ticket of this.tickets.values()) {
      const before = ticket.state;
      if (before === 'held') continue;
      this.decideInOutage(ticket);
      if (ticket.state !== before) ticket.changed();
    }
  }

  private countHeld(ticket: Ticket, change: 1 | -1): void {
    const held = (this.heldByKey.get(keyOf(ticket)) ?? 0) + change;
    if (held > 0) this.heldByKey.set(keyOf(ticket), held);
    else this.heldByKey.delete(keyOf(ticket));
  }

  private restate(ticket: Ticket): void {
    const { state, request } = ticket;
    if (state === 'held') this.say('keep', ticket);
    else if (state !== 'refused') this.say(request.willWait ? 'wait' : 'take', ticket);
  }

  /** What is said in one turn of the event loop goes in one message. */
  private say(op: SlotAsk['op'], { id, request }: Ticket): void {
    const { policy, key, priority, tenant, forMs } = request;
    const isRequest = op === 'take' || op === 'wait';
    const ask = isRequest
      ? { op, policy, key, id, priority, tenant, forMs }
      : { op, policy, key, id };
    if (this.outbox.push(ask) === 1) this.options.later(0, () => this.flush());
  }

  private renewSoon(): void {
    if (this.isRenewing || this.tickets.size === 0) return;
    this.isRenewing = true;
    this.options.later(SLOT_RENEWAL_MS, () => {
      this.isRenewing = false;
      this.renewals++;
      for (const ticket of this.tickets.values()) {
        if (this.renewals > ticket.lastRenewal) this.release(ticket);
        else this.restate(ticket);
      }
      this.renewSoon();
    });
  }
}

function keyOf({ request }: Ticket): string {
  return `${request.policy} ${request.key}`;
}
