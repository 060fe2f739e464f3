import {
  ALLOWANCE_PARTS,
  MAX_POLICIES_PER_MEMBER,
  type Leave,
  type Notice,
  type Renewal,
} from '@spillway/contracts';
import { SAFETY } from '../safety';
import { TUNING } from '../tuning';
import type { WakeUpTimer } from './wake-up-timer';
import type { AllowanceRight } from './allowances';
import type { AskQueue } from './ask-queue';
import type { KeyState } from './key-state';
import type { PolicyLeases } from './policy-leases';

/**
 * outside ─ the connection is up ─▶ joining ─ the keeper replies ─▶ member
 *    ▲──── a notice is missed, the right lapses, the connection is lost, or the policies change ────┘
 */
type MembershipState = 'outside' | 'joining' | 'member';

/** The instance's side of its talk with the keeper, which gives it the right to allowances. */
export class Membership implements AllowanceRight {
  untilUs = -Infinity;
  /** When `tick` next has something to do, while the connection is up. */
  dueUs = Infinity;
  private state: MembershipState = 'outside';
  private session = 0;
  private joinAgainUs: number = TUNING.joinAgainUs;
  private roundTripUs = 0;
  /** Notices: the last that was obeyed, that was confirmed, and that something waits for. */
  private obeyed = 0;
  private confirmed = 0;
  private awaited = 0;
  /** Keys whose spending must be acknowledged before a notice is confirmed, in the order of those notices. */
  private readonly overdrawn = new Map<KeyState, number>();

  constructor(
    private readonly policies: ReadonlyMap<string, PolicyLeases>,
    private readonly queue: AskQueue,
    private readonly wakeUp: WakeUpTimer,
    private readonly send: (message: Renewal | Leave) => void,
  ) {}

  /** Stops using allowances, and joins again at `atUs`, or as soon after as the connection is up. */
  restart(atUs: number, nowUs: number): void {
    if (this.state !== 'outside') this.endSession(nowUs);
    this.dueUs = atUs;
    this.wakeUp.set(atUs, nowUs);
  }

  /** Call once the last reports have been sent. */
  leave(againAtUs: number, nowUs: number): void {
    const wasInside = this.state !== 'outside';
    this.restart(againAtUs, nowUs);
    const settled = this.overdrawn.size === 0;
    if (wasInside) this.send({ type: 'leave', session: this.session, settled });
  }

  /** For while the connection is up. */
  tick(nowUs: number): void {
    if (nowUs < this.dueUs) return;
    if (this.state !== 'member' || nowUs >= this.untilUs) return this.join(nowUs);
    this.dueUs = nowUs + TUNING.renewalUs;
    this.confirm({ clockUs: nowUs });
  }

  receive(notice: Notice, nowUs: number): void {
    if (notice.session !== this.session || this.state === 'outside') return;
    if (notice.seq === 0 || notice.after !== this.obeyed) return this.restart(nowUs, nowUs);
    this.obeyed = notice.seq;
    if (notice.renewedUs !== undefined) this.renewed(Math.min(notice.renewedUs, nowUs), nowUs);
    const policy = notice.policy === undefined ? undefined : this.policies.get(notice.policy);
    if (policy) this.obey(notice, policy, nowUs);
    if (notice.urgent) this.awaited = notice.seq;
    this.confirmIfAwaited();
  }

  /** Some of this key's spending has been acknowledged. */
  acknowledged(state: KeyState): void {
    if (this.overdrawn.size === 0 || state.policy.allowances.isOverdrawn(state)) return;
    this.overdrawn.delete(state);
  }

  confirmIfAwaited(): void {
    const isAwaited = this.state !== 'outside' && this.awaited > this.confirmed;
    if (isAwaited && this.confirmable > this.confirmed) this.confirm();
  }

  private get confirmable(): number {
    for (const seq of this.overdrawn.values()) return Math.max(this.confirmed, seq - 1);
    return this.obeyed;
  }

  private confirm(more?: Partial<Renewal>): void {
    const { session, roundTripUs } = this;
    this.confirmed = this.confirmable;
    this.send({ type: 'renew', session, confirmed: this.confirmed, roundTripUs, ...more });
  }

  private join(nowUs: number): void {
    const wanted = [...this.policies.values()].filter((policy) => policy.wantsAllowances);
    this.dueUs = Infinity;
    if (wanted.length === 0 && this.session === 0) return;
    if (this.state !== 'outside') this.endSession(nowUs);
    this.state = 'joining';
    this.session++;
    this.dueUs = nowUs + this.joinAgainUs;
    this.joinAgainUs = Math.min(2 * this.joinAgainUs, TUNING.renewalUs);
    const policies = wanted.slice(0, MAX_POLICIES_PER_MEMBER).map(({ name }) => name);
    this.confirm({ clockUs: nowUs, policies });
  }

  private renewed(sentAtUs: number, nowUs: number): void {
    if (this.state === 'joining') this.dueUs = sentAtUs + TUNING.renewalUs;
    this.state = 'member';
    this.joinAgainUs = TUNING.joinAgainUs;
    this.untilUs = sentAtUs + SAFETY.allowanceRightUs;
    this.roundTripUs = Math.ceil(nowUs - sentAtUs);
  }

  private obey(notice: Notice, policy: PolicyLeases, nowUs: number): void {
    const { allowances } = policy;
    if (notice.whole) allowances.forgetTable((key) => policy.find(key));
    for (const balance of notice.balances ?? []) {
      const state = policy.find(balance.key);
      allowances.hear(balance, state, nowUs - this.roundTripUs, nowUs);
      if (state && this.awaitBooking(state, notice.seq)) this.queue.urgently(state, nowUs);
    }
    if (notice.divisor === undefined) return;
    allowances.isOverloaded = notice.overloaded ?? false;
    this.resize(policy, notice.divisor, notice.seq, nowUs);
  }

  private resize({ allowances }: PolicyLeases, divisor: number, seq: number, nowUs: number): void {
    allowances.parts = divisor === 0 ? Infinity : ALLOWANCE_PARTS * divisor;
    for (const state of allowances.unacknowledged) {
      if (this.awaitBooking(state, seq)) this.queue.now(state, nowUs);
    }
  }

  /** Returns whether the key has yet to send that spending. */
  private awaitBooking(state: KeyState, seq: number): boolean {
    if (!state.policy.allowances.isOverdrawn(state)) return false;
    if (!this.overdrawn.has(state)) this.overdrawn.set(state, seq);
    return state.unreportedDraws > 0;
  }

  /** Notices may have been missed, so the next session confirms nothing until all spending is acknowledged. */
  private endSession(nowUs: number): void {
    this.state = 'outside';
    this.untilUs = -Infinity;
    this.obeyed = this.confirmed = this.awaited = 0;
    this.overdrawn.clear();
    for (const policy of this.policies.values()) this.resize(policy, 0, 0, nowUs);
  }
}
