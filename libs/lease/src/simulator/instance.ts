import { compileLimit, type Calendar, type Limit, type LimitTerms } from '@spillway/bucket';
import type { Ask, AskBatch, AskReason, HolderMessage, LedgerMessage } from '@spillway/contracts';
import type { KeyState } from '../holder/key-state';
import { LeaseHolder } from '../holder/lease-holder';
import { LocalResult } from '../holder/outcome';
import type { TokenRequest, TakeResult } from '../holder/pending-call';
import { isQuota } from '../quota';
import { PLACE_RENEWAL_US, SAFETY } from '../safety';
import type { SimulatedConnection } from './connection';
import { PARENT_POLICY, POLICY } from './server';
import type { EventQueue } from './event-queue';

export const TIMEOUT_US = 250_000;
export const PARENT_KEY = 'all';
const { allowanceRightUs, leaseReturnUs, leaveReturnUs } = SAFETY;

/** Tokens that a call took from an allowance or a quota's lease, which are lost unless reported. */
export interface UnreportedTokens {
  readonly source: 'allowance' | 'lease';
  /** Until then the ledger is bound to keep them set aside. */
  dueAtUs: number;
  /** When the ledger first counted them. */
  appliedAtUs: number;
}

/** One call and what became of it, in true time. */
export interface SimulatedCall {
  readonly instance: SimulatedInstance;
  readonly key: string;
  readonly cost: number;
  readonly plan?: string | undefined;
  readonly startUs: number;
  endUs?: number;
  outcome?: TakeResult['outcome'];
  askedBecause?: AskReason | undefined;
  retryAfterUs?: number;
  remaining?: number;
  /** Its instance had allowances on this key's limit, so the promises on `remaining` apply. */
  isInformed?: boolean;
  /** By policy. */
  unsecured?: Record<string, UnreportedTokens>;
}

export type ConnectionChange = 'connected' | 'reconnecting' | 'disconnected';

export interface InstanceOptions {
  readonly clock: { readonly offsetUs: number; readonly speed: number };
  readonly seeksAllowances: boolean;
  send(message: HolderMessage): void;
}

/** A service process around the real `LeaseHolder`, with a clock of its own. */
export class SimulatedInstance {
  readonly holder: LeaseHolder;
  link: SimulatedConnection | undefined;
  isAlive = true;
  /** For an embedder's other users of the connection. */
  onLink: ((change: ConnectionChange) => void) | undefined;
  readonly calendar: Calendar = { epochOffsetUs: 0 };
  readonly pauses: [fromUs: number, untilUs: number][] = [];
  private readonly limits = new Map<string, Limit>();
  private readonly clock: InstanceOptions['clock'];
  /** Spending that no ask has carried, with the holder's own count of it, and spending by its ask. */
  private readonly unsent = new Map<
    string,
    { draws: number; lease: number; all: UnreportedTokens[] }
  >();
  private readonly unacknowledged = new Map<string, UnreportedTokens[]>();
  private lastSeq = 0;
  private rightEndsAtUs = 0;
  private wakes = 0;
  private waiters: SimulatedCall[] = [];

  constructor(
    readonly id: string,
    private readonly timeline: EventQueue,
    { clock, seeksAllowances, send }: InstanceOptions,
  ) {
    this.clock = clock;
    this.holder = new LeaseHolder({
      timeoutUs: TIMEOUT_US,
      maxKeys: 1e6,
      seeksAllowances,
      send: (message) => {
        if (message.type === 'ask') this.noteSent(message);
        if (message.type === 'leave') this.noteLeft();
        send(message);
      },
      wakeAt: (atUs) => {
        const wake = ++this.wakes;
        this.at(atUs, () => wake === this.wakes && this.holder.tick(this.nowUs));
      },
    });
  }

  get nowUs(): number {
    return Math.floor(this.clock.offsetUs + this.timeline.nowUs * this.clock.speed);
  }

  get isPaused(): boolean {
    return this.timeline.nowUs < (this.pauses.at(-1)?.[1] ?? 0);
  }

  /** Runs `work` now, or when the process is next running. */
  run(work: () => unknown): void {
    if (!this.isAlive) return;
    if (this.isPaused) return this.timeline.at(this.pauses.at(-1)![1], () => this.run(work));
    this.calendar.epochOffsetUs = this.timeline.epochUs - this.nowUs;
    work();
  }

  /** `name` is a policy's, or that of a plan of the first policy. */
  setLimit(name: string, terms: LimitTerms): void {
    this.limits.set(name, compileLimit(terms, this.calendar));
    const policy = name === PARENT_POLICY ? PARENT_POLICY : POLICY;
    const capacities = [...this.limits]
      .filter(([each]) => (each === PARENT_POLICY) === (policy === PARENT_POLICY))
      .map(([, limit]) => (isQuota(limit) ? 0 : limit.capacity));
    this.holder.policy(policy).seekAllowances(Math.max(...capacities), this.nowUs);
  }

  state(key: string, policy = POLICY, plan?: string): KeyState {
    const limit = this.limits.get(plan ?? policy)!;
    return this.holder.policy(policy).stateOf(key, limit, plan, this.nowUs);
  }

  /** As the engine does it: in process if possible, else through the holder's round trip. */
  take(call: SimulatedCall): void {
    const requests = this.requests(call);
    if (!requests) return this.finish(call, [], { outcome: LocalResult.empty });
    if (requests.length === 1) {
      const { state } = requests[0]!;
      const outcome = this.holder.tryTake(state, call.cost, this.nowUs);
      if (outcome !== LocalResult.unknown) {
        return this.finish(call, requests, { outcome, refusedBy: state });
      }
    }
    this.holder.take(requests, {}, (result) => this.finish(call, requests, result), this.nowUs);
  }

  /** First come, first served, with no deadline. */
  wait(call: SimulatedCall): void {
    if (this.waiters.push(call) === 1) this.serveWaiter();
  }

  cancelWaiters(): void {
    for (const call of this.waiters.splice(0)) {
      this.holder.leaveLine(this.state(call.key, POLICY, call.plan), this.nowUs);
    }
  }

  linkChanged(change: ConnectionChange): void {
    this.holder[change](this.nowUs);
    this.onLink?.(change);
  }

  receive(message: LedgerMessage): void {
    if (message.type === 'notice' && message.renewedUs !== undefined) {
      this.rightEndsAtUs = this.trueTime(message.renewedUs + allowanceRightUs);
    }
    this.holder.receive(message, this.nowUs);
  }

  applied(seq: number, { policy, key }: Ask): void {
    const id = `${seq} ${policy} ${key}`;
    for (const each of this.unacknowledged.get(id) ?? []) each.appliedAtUs = this.timeline.nowUs;
    this.unacknowledged.delete(id);
  }

  private serveWaiter(): void {
    const call = this.waiters[0];
    if (!call) return;
    const requests = this.requests(call);
    const isStillWaiting = (): boolean => this.waiters[0] === call;
    const done = (result: TakeResult): void => {
      if (!isStillWaiting()) return;
      if (result.refusedBy) {
        const againUs = Math.min(result.refusedBy.retryAtUs, this.nowUs + PLACE_RENEWAL_US);
        return this.at(againUs, () => isStillWaiting() && this.serveWaiter());
      }
      this.finish(this.waiters.shift()!, requests ?? [], result);
      const next = this.waiters[0];
      if (next) this.at(this.nowUs, () => this.waiters[0] === next && this.serveWaiter());
    };
    if (!requests) return done({ outcome: LocalResult.empty });
    this.holder.take(requests, { willWait: true, confirm: isStillWaiting }, done, this.nowUs);
  }

  /** Undefined when the call is blocked or too costly, which the holder is never asked about. */
  private requests({ key, cost, plan }: SimulatedCall): TokenRequest[] | undefined {
    const states = [this.state(key, POLICY, plan)];
    if (this.limits.has(PARENT_POLICY)) states.push(this.state(PARENT_KEY, PARENT_POLICY));
    if (states.some(({ limit }) => cost > limit.capacity)) return undefined;
    return states.map((state) => ({ state, cost }));
  }

  private finish(call: SimulatedCall, requests: TokenRequest[], result: TakeResult): void {
    const { outcome, refusedBy } = result;
    call.endUs = this.timeline.nowUs;
    call.outcome = outcome;
    call.askedBecause = result.askedBecause;
    if (refusedBy) call.retryAfterUs = refusedBy.retryAtUs - this.nowUs;
    const state = requests[0]?.state;
    if (!state) return;
    // A real clock moves on while the holder works through a batch at the time it was given.
    call.remaining = state.remaining(this.nowUs + 1);
    call.isInformed = state.policy.allowances.parts <= state.limit.capacity;
    if (outcome === LocalResult.admitted)
      for (const each of requests) this.noteSpent(call, each.state);
  }

  /** Call as a call is admitted, for each of its keys. */
  noteSpent(call: SimulatedCall, { policy, key, limit, lease, unreportedDraws }: KeyState): void {
    const id = `${policy.name} ${key}`;
    const unsent = this.unsent.get(id) ?? { draws: 0, lease: 0, all: [] };
    const onLease = isQuota(limit) ? (lease?.unreported ?? 0) : 0;
    const isDrawn = unreportedDraws > unsent.draws;
    if (isDrawn || (onLease > 0 && onLease !== unsent.lease)) {
      const unsecured: UnreportedTokens = {
        source: isDrawn ? 'allowance' : 'lease',
        dueAtUs: isDrawn ? this.rightEndsAtUs : this.trueTime(lease!.usableUntilUs) + leaseReturnUs,
        appliedAtUs: Infinity,
      };
      (call.unsecured ??= {})[policy.name] = unsecured;
      unsent.all.push(unsecured);
      this.unsent.set(id, unsent);
    }
    unsent.draws = unreportedDraws;
    unsent.lease = onLease;
  }

  private noteLeft(): void {
    for (const each of [...this.unacknowledged.values()].flat()) {
      if (each.source === 'lease') continue;
      each.dueAtUs = Math.min(each.dueAtUs, this.timeline.nowUs + leaveReturnUs);
    }
  }

  private trueTime(localUs: number): number {
    return (localUs + 1 - this.clock.offsetUs) / this.clock.speed;
  }

  private noteSent({ seq, asks }: AskBatch): void {
    if (seq <= this.lastSeq) return;
    this.lastSeq = seq;
    for (const { policy, key } of asks) {
      const unsent = this.unsent.get(`${policy} ${key}`);
      if (unsent) this.unacknowledged.set(`${seq} ${policy} ${key}`, unsent.all);
      this.unsent.delete(`${policy} ${key}`);
    }
  }

  /** Runs `work` at a time on this instance's clock. */
  at(localUs: number, work: () => unknown): void {
    const atUs = localUs <= this.nowUs ? 0 : this.trueTime(localUs);
    this.timeline.at(atUs, () => this.run(work));
  }
}
