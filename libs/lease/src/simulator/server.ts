import { compileLimit, type Limit, type LimitTerms } from '@spillway/bucket';
import type { Answer, Ask, AskBatch, HolderMessage, LedgerMessage } from '@spillway/contracts';
import { AllowanceKeeper } from '../keeper/allowance-keeper';
import { UpdateFilter } from '../keeper/budget';
import type { KeeperHost } from '../keeper/host';
import { applyAsk } from '../ledger/apply-ask';
import {
  advanceEntry,
  forgettableAtUs,
  type LedgerEntry,
  type LimitInForce,
} from '../ledger/entry';
import { applyCommand, surveyEntry, takeUpdate } from '../ledger/balance-updates';
import { isQuota } from '../quota';
import { ALLOWANCE_LAPSE_US } from '../safety';
import type { Replicas } from './replicas';
import type { EventQueue } from './event-queue';

export const POLICY = 'calls';
export const PARENT_POLICY = 'parent';
export type SimulatedLedger = typeof applyAsk;

const STORE_EVERY_US = 1e6;

/** What the server needs of the fleet around it. */
export interface ServerHost {
  readonly timeline: EventQueue;
  readonly replicas: Replicas;
  /** Over the instance's present connection, if it has one. */
  push(holder: string, message: LedgerMessage): void;
  /** The ledger has counted this ask. */
  applied(holder: string, seq: number, ask: Ask): void;
}

interface Change {
  readonly limit: Limit;
  readonly sinceUs: number;
}

/** Hosts the real ledger and keeper as the API does: on one server, or on replicas with one store. */
export class SimulatedServer {
  entries = new Map<string, LedgerEntry>();
  keeper: AllowanceKeeper | undefined;
  isUp = true;
  /** The store is out of reach, so asks are answered but fail. */
  isFailing = false;
  /** The ledger has no room for more keys than this. */
  mostEntries = Infinity;
  asks = 0;
  /** Tokens given out since the ledger was last stored, which a crash would forget. */
  unstoredTokens = 0;
  private readonly stored = new Map<string, string>();
  private readonly unstored = new Set<string>();
  private keeperEndedCleanly = true;
  private readonly changes = new Map<string, Change[]>();
  private readonly plans = new Map<string, Limit>();
  private readonly filter = new UpdateFilter();
  private readonly timeline: EventQueue;
  private housekeepingAtUs = Infinity;

  constructor(
    private readonly around: ServerHost,
    private readonly ledger: SimulatedLedger = applyAsk,
  ) {
    this.timeline = around.timeline;
    this.electKeeper();
  }

  /** Every entry is then reviewed, as after a change of policy. */
  setLimit(policy: string, terms: LimitTerms): void {
    const change = { limit: compileLimit(terms), sinceUs: this.timeline.epochUs };
    this.changes.set(policy, [...(this.changes.get(policy) ?? []), change]);
    if (this.isUp) this.sweep(true);
    this.keepHouseSoon();
  }

  setPlan(name: string, terms: LimitTerms): void {
    this.plans.set(name, compileLimit(terms));
  }

  receive(holder: string, message: HolderMessage, reply: (message: LedgerMessage) => void): void {
    const { replicas } = this.around;
    if (!this.isUp) return;
    if (message.type !== 'ask') {
      return replicas.broadcast(() => this.keeper?.receive(holder, message, this.timeline.epochUs));
    }
    this.asks += message.asks.length;
    replicas.reachStore(holder, () => {
      if (!this.isUp) return undefined;
      const answers = this.answer(holder, message);
      return () => reply({ type: 'answer', seq: message.seq, answers });
    });
  }

  /** The keeper's replica is lost, and in time another takes its place. */
  loseKeeper(forUs: number): void {
    this.keeper = undefined;
    this.keeperEndedCleanly = false;
    this.timeline.after(forUs, () => this.isUp && !this.keeper && this.electKeeper());
  }

  stop(isClean: boolean): void {
    this.keeperEndedCleanly = isClean && this.keeper?.isSettled === true;
    this.keeper = undefined;
    if (isClean || this.around.replicas.areSeveral) this.store();
    this.isUp = false;
  }

  start(): void {
    this.entries = new Map(
      [...this.stored].map(([id, json]) => [id, JSON.parse(json) as LedgerEntry]),
    );
    this.unstoredTokens = 0;
    this.isUp = true;
    this.electKeeper();
    this.keepHouseSoon();
  }

  private answer(holder: string, { seq, asks }: AskBatch): Answer[] {
    const answers = asks.map((ask) => this.apply(holder, seq, ask));
    if (asks.some(({ policy }) => isQuota(this.inForce(policy).limit))) this.store();
    this.keepHouseSoon();
    return answers;
  }

  private apply(holder: string, seq: number, ask: Ask): Answer {
    const { policy, key } = ask;
    const stored = this.entries.get(`${policy} ${key}`);
    if (this.isFailing) return { failed: true };
    if (!stored && this.entries.size >= this.mostEntries) return { failed: true, full: true };
    const context = { holder, seq, ...this.inForce(policy, ask.plan) };
    const { entry, answer, recalls } = this.ledger(stored, ask, context);
    this.entries.set(`${policy} ${key}`, entry);
    this.tell(policy, key, entry, context, recalls);
    this.around.applied(holder, seq, ask);
    const paid = ask.escrow ? [] : (ask.calls?.slice(0, answer.served ?? 0) ?? []);
    const lent = Math.max(0, (answer.held ?? 0) - (ask.keep ?? 0));
    const reported = (ask.spent ?? 0) + (ask.drawn ?? 0);
    this.unstoredTokens += paid.reduce((sum, cost) => sum + cost, lent + reported);
    return answer;
  }

  private tell(
    policy: string,
    key: string,
    entry: LedgerEntry,
    context: LimitInForce,
    recalls: readonly string[],
  ): void {
    const { around, timeline } = this;
    const { replicas } = around;
    for (const holder of recalls) {
      replicas.broadcast(() => around.push(holder, { type: 'recall', keys: [{ policy, key }] }));
    }
    const update = takeUpdate(entry, context);
    this.unstored.add(`${policy} ${key}`);
    if (!update || (replicas.areSeveral && !this.filter.passes(update, context.nowUs))) return;
    replicas.broadcast(() => this.keeper?.note(policy, key, update, timeline.epochUs));
  }

  private inForce(policy: string, plan?: string): LimitInForce {
    const nowUs = this.timeline.epochUs;
    const changes = this.changes.get(policy)!;
    const { limit, sinceUs } = changes.at(-1)!;
    const allowances = this.around.replicas.areSeveral || this.keeper?.covers(policy) !== false;
    const planned = plan === undefined ? undefined : this.plans.get(plan);
    if (planned) return { limit: planned, limitSinceUs: nowUs, nowUs, allowances };
    let formerCapacity: number | undefined;
    for (let at = changes.length - 1; at > 0; at--) {
      if (nowUs - changes[at]!.sinceUs >= ALLOWANCE_LAPSE_US) break;
      formerCapacity = Math.max(formerCapacity ?? 0, changes[at - 1]!.limit.capacity);
    }
    const limitSinceUs = this.plans.size > 0 ? nowUs : sinceUs;
    return { limit, limitSinceUs, nowUs, allowances, formerCapacity };
  }

  private electKeeper(): void {
    const { timeline, around } = this;
    const { replicas } = around;
    let wakes = 0;
    const whileElected = (work: () => void) => (): void => void (this.keeper === keeper && work());
    const host: KeeperHost = {
      nowUs: () => timeline.epochUs,
      wakeAt(atUs) {
        const wake = ++wakes;
        const tick = (): unknown => wake === wakes && keeper.tick(timeline.epochUs);
        timeline.after(atUs - timeline.epochUs, whileElected(tick));
      },
      send: (holder, message) => replicas.broadcast(() => around.push(holder, message)),
      visit: (policy, key, command, done) =>
        replicas.reachStore('keeper', () => {
          if (this.isFailing || !this.isUp) return whileElected(() => done('failed'));
          const entry = this.entries.get(`${policy} ${key}`);
          this.unstored.add(`${policy} ${key}`);
          const result = entry ? applyCommand(entry, command, timeline.epochUs) : 'absent';
          return whileElected(() => done(result));
        }),
      survey: (policies, found, done) =>
        replicas.reachStore('keeper', () => {
          if (this.isFailing || !this.isUp) return whileElected(() => done(false));
          const surveyed = [...this.entries].flatMap(([id, entry]) => {
            const [policy, key] = id.split(' ') as [string, string];
            if (!policies.includes(policy)) return [];
            const context = this.inForce(policy, entry.plan);
            this.unstored.add(id);
            advanceEntry(entry, context);
            const update = surveyEntry(entry, context);
            return update ? [{ policy, key, update }] : [];
          });
          return whileElected(() => {
            for (const { policy, key, update } of surveyed) found(policy, key, update);
            done(true);
          });
        }),
    };
    const notBeforeUs = this.keeperEndedCleanly ? 0 : timeline.epochUs + ALLOWANCE_LAPSE_US;
    const keeper: AllowanceKeeper = (this.keeper = new AllowanceKeeper(host, notBeforeUs));
  }

  private store(): void {
    for (const id of this.unstored) {
      const entry = this.entries.get(id);
      if (entry) this.stored.set(id, JSON.stringify(entry));
      else this.stored.delete(id);
    }
    this.unstored.clear();
    this.unstoredTokens = 0;
  }

  /** Each second, or while nothing changes, when the next entry can be forgotten. */
  private keepHouseSoon(delayUs = STORE_EVERY_US): void {
    const atUs = this.timeline.nowUs + Math.max(delayUs, STORE_EVERY_US);
    if (atUs >= this.housekeepingAtUs || this.entries.size === 0) return;
    this.housekeepingAtUs = atUs;
    this.timeline.at(atUs, () => {
      if (this.housekeepingAtUs !== atUs) return;
      this.housekeepingAtUs = Infinity;
      if (!this.isUp) return;
      const nextUs = this.sweep(false);
      this.store();
      this.keepHouseSoon(nextUs - this.timeline.epochUs);
    });
  }

  /** Returns when it next has something to do. */
  private sweep(hasChanged: boolean): number {
    let nextUs = Infinity;
    for (const [id, entry] of this.entries) {
      if (hasChanged || entry.holds?.some(({ tokens }) => tokens > 0)) {
        const [policy, key] = id.split(' ') as [string, string];
        const context = this.inForce(policy, entry.plan);
        const { total } = entry;
        const recalls = advanceEntry(entry, context);
        if (hasChanged || entry.total !== total) this.tell(policy, key, entry, context, recalls);
      }
      const atUs = forgettableAtUs(entry);
      if (atUs > this.timeline.epochUs) nextUs = Math.min(nextUs, atUs === Infinity ? 0 : atUs);
      else if (this.entries.delete(id)) this.unstored.add(id);
    }
    return nextUs;
  }
}
