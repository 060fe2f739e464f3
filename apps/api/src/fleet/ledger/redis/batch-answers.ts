import type { Answer, Ask, AskBatch } from '@spillway/contracts';
import { AlikeAsks } from '../alike-asks';
import { FAILED, type EntryUpdater, type LedgerPass } from '../entry-updater';
import type { ByteBudget } from '../byte-budget';
import type { FullPolicies } from '../full-policies';
import type { MaybeEntry } from '../stamped-entry';
import type { Pending, Step } from '../swap/key-work';
import { deadlineOfNewStep, hasCorrections } from '../swap/swap-batcher';

export interface AskServices {
  readonly updater: EntryUpdater;
  readonly budget: ByteBudget;
  readonly fullPolicies: FullPolicies;
}

/** Gathers the answers to one batch. A promise for each ask would cost as much as deciding it. */
export class BatchAnswers {
  readonly alike: AlikeAsks | undefined;
  readonly deadlineMs = deadlineOfNewStep();
  private readonly answers: Answer[];
  private unanswered: number;

  constructor(
    readonly services: AskServices,
    readonly holder: string,
    readonly batch: AskBatch,
    private readonly done: (answers: Answer[]) => void,
  ) {
    this.alike = AlikeAsks.among(batch.asks);
    this.answers = batch.asks.map(() => FAILED);
    this.unanswered = batch.asks.length;
    if (this.unanswered === 0) done([]);
  }

  set(index: number, answer: Answer): void {
    this.answers[index] = answer;
    if (--this.unanswered === 0) this.done(this.answers);
  }
}

/** One ask, as it waits in a lane. */
export class PendingAsk implements Pending, Step<Answer> {
  readonly step = this;
  readonly mustFinish: boolean;
  readonly alike: AlikeAsks | undefined;
  deadlineMs: number;

  constructor(
    private readonly of: BatchAnswers,
    private readonly ask: Ask,
    private readonly index: number,
  ) {
    this.mustFinish = hasCorrections(ask);
    this.alike = of.alike;
    this.deadlineMs = of.deadlineMs;
  }

  run(maybe: MaybeEntry, pass: LedgerPass): Answer {
    const { ask, of } = this;
    const { updater, budget, fullPolicies } = of.services;
    const limits = updater.limits.ofPolicy(ask.policy);
    if (!limits) return FAILED;
    if (!maybe.entry && !budget.admits(limits, ask.key)) {
      return fullPolicies.refuse(ask.policy, 'SPILLWAY_LEDGER_MB');
    }
    return updater.answer(maybe, limits, ask, of.holder, of.batch.seq, pass);
  }

  example(nowUs: number): Ask | undefined {
    const { ask, alike } = this;
    const { updater, budget } = this.of.services;
    const limits = updater.limits.ofPolicy(ask.policy);
    if (!alike || !limits || !budget.admits(limits, ask.key)) return undefined;
    return updater.exampleFor(ask, limits, alike, nowUs);
  }

  createsEntry(): boolean {
    return this.of.services.budget.hasRoom(this.ask.policy);
  }

  resolve(answer: Answer): void {
    this.of.set(this.index, answer);
  }

  reject(): void {
    this.of.set(this.index, FAILED);
  }
}
