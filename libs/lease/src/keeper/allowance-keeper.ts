import type { Leave, Renewal } from '@spillway/contracts';
import type { BalanceUpdate } from '../ledger/balance-updates';
import { ALLOWANCE_LAPSE_US, SAFETY } from '../safety';
import { TUNING } from '../tuning';
import { WorkBudget } from './budget';
import type { KeeperHost } from './host';
import { AllowanceHolder } from './allowance-holder';
import { PolicyKeeper, type KeeperServices } from './policy-keeper';

/** An instance that names a longer round trip is not waited for any longer. */
const LONGEST_ROUND_TRIP_US = 100_000;

/**
 * Gives instances the right to allowances, and takes it away key by key. A fleet has one at a time.
 * It stores nothing and has no I/O, and no lost message can make it free a token too early.
 */
export class AllowanceKeeper {
  private readonly members = new Map<string, AllowanceHolder>();
  private readonly policies = new Map<string, PolicyKeeper>();
  private readonly shared: KeeperServices;
  private seq = 0;
  private dueUs = Infinity;

  /** `notBeforeUs`: when the rights that a former keeper gave have all lapsed. */
  constructor(
    private readonly host: KeeperHost,
    private readonly notBeforeUs: number,
  ) {
    this.shared = {
      host,
      notBeforeUs,
      isStopping: false,
      watched: { keys: 0 },
      duePushes: new WorkBudget(TUNING.duePushesPerSecond),
      optionalPushes: new WorkBudget(TUNING.optionalPushesPerSecond),
      nextSeq: () => ++this.seq,
      wake: (policy, atUs) => {
        policy.dueUs = Math.min(policy.dueUs, atUs);
        this.wake(atUs);
      },
    };
  }

  /** After `stop`: no instance holds an allowance, so the next keeper need not wait. */
  get isSettled(): boolean {
    if (this.host.nowUs() < this.notBeforeUs) return false;
    return [...this.policies.values()].every(({ shares }) => shares.partInUse === 0);
  }

  get watchedKeys(): number {
    return this.shared.watched.keys;
  }

  /** Whether entries must keep tokens back. Only one that changes in this same turn may go by it. */
  covers(policy: string): boolean {
    return this.policies.get(policy)?.covers === true || this.host.nowUs() < this.notBeforeUs;
  }

  note(policy: string, key: string, update: BalanceUpdate, nowUs: number): void {
    if (update.closure || this.policies.has(policy)) this.policy(policy).note(key, update, nowUs);
  }

  receive(holder: string, message: Renewal | Leave, nowUs: number): void {
    if (message.type === 'renew' && message.policies) this.join(holder, message, nowUs);
    const member = this.members.get(holder);
    if (member?.session !== message.session) {
      if (message.type === 'leave') return;
      return this.host.send(holder, { type: 'notice', session: message.session, seq: 0, after: 0 });
    }
    if (message.type === 'renew') return this.renew(member, message, nowUs);
    const lapsesAtUs = message.settled ? nowUs : nowUs + SAFETY.leaveReturnUs;
    member.lapsesAtUs = Math.min(member.lapsesAtUs, lapsesAtUs);
    this.wake(member.lapsesAtUs);
  }

  /** Takes all allowances back, for a clean stop. Keep it running until `isSettled`. */
  stop(nowUs: number): void {
    this.shared.isStopping = true;
    for (const policy of this.policies.values()) policy.withdraw(false, nowUs);
  }

  tick(nowUs: number): void {
    this.dueUs = Infinity;
    let nextUs = Infinity;
    for (const member of this.members.values()) {
      if (nowUs >= member.lapsesAtUs) this.remove(member, nowUs);
      else nextUs = Math.min(nextUs, member.lapsesAtUs);
    }
    this.survey(nowUs);
    for (const policy of this.policies.values()) {
      if (nowUs >= policy.dueUs) {
        policy.dueUs = Infinity;
        policy.step(nowUs);
      }
      if (policy.isIdle) this.policies.delete(policy.name);
      else nextUs = Math.min(nextUs, policy.dueUs);
    }
    this.wake(nextUs);
  }

  private join(holder: string, { session, policies = [] }: Renewal, nowUs: number): void {
    const member =
      this.members.get(holder) ?? new AllowanceHolder(holder, (to, it) => this.host.send(to, it));
    // A first renewal that was overtaken, on a connection that no one reads any more.
    if (session <= member.session) return;
    this.members.set(holder, member);
    member.beginSession(session);
    const wanted = new Set(policies);
    const held = member.policies.filter((name) => this.policies.get(name)?.shares.has(member));
    member.policies = [...new Set([...held, ...wanted])];
    for (const name of member.policies) {
      const policy = this.policy(name);
      policy.shares.restart(member, wanted.has(name));
      this.shared.wake(policy, nowUs);
    }
  }

  private renew(
    member: AllowanceHolder,
    { confirmed, clockUs, roundTripUs }: Renewal,
    nowUs: number,
  ): void {
    member.roundTripUs = Math.min(roundTripUs ?? 0, LONGEST_ROUND_TRIP_US);
    if (clockUs !== undefined) {
      member.lapsesAtUs = nowUs + ALLOWANCE_LAPSE_US;
      member.notify(++this.seq, { renewedUs: clockUs });
    }
    this.wake(member.lapsesAtUs);
    if (confirmed <= member.confirmed) return;
    const wasOverdue = member.confirmed < member.overdueSeq;
    member.confirmed = confirmed;
    member.silentSinceUs = undefined;
    for (const name of member.policies) {
      const policy = this.policies.get(name);
      if (wasOverdue) policy?.finishReleases(nowUs);
      else if (policy?.awaitsMembers) this.shared.wake(policy, nowUs);
    }
  }

  private remove(member: AllowanceHolder, nowUs: number): void {
    this.members.delete(member.id);
    for (const name of member.policies) {
      this.policies.get(name)?.shares.remove(member);
      this.policies.get(name)?.sweepSoon(nowUs);
    }
  }

  /** A survey walks the whole store, so one serves every policy that needs it. */
  private survey(nowUs: number): void {
    const due = [...this.policies.values()].filter((policy) => nowUs >= policy.surveyDueUs);
    if (due.length === 0) return;
    const { host } = this;
    const endings = due.map((policy) => policy.beginSurvey());
    host.survey(
      due.map(({ name }) => name),
      (policy, key, update) => {
        this.note(policy, key, update, host.nowUs());
        return this.policies.get(policy)?.state === 'surveying';
      },
      (isComplete) => endings.forEach((end) => end(isComplete, host.nowUs())),
    );
  }

  private policy(name: string): PolicyKeeper {
    let policy = this.policies.get(name);
    if (!policy) this.policies.set(name, (policy = new PolicyKeeper(name, this.shared)));
    return policy;
  }

  private wake(atUs: number): void {
    if (atUs >= this.dueUs) return;
    this.dueUs = atUs;
    this.host.wakeAt(atUs);
  }
}
