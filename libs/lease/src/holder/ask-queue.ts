import { TUNING } from '../tuning';
import type { WakeUpTimer } from './wake-up-timer';
import type { KeyState } from './key-state';

/** Keys that are all released together, some time after the first of them came. */
class DelayedKeys {
  dueUs = Infinity;
  private states: KeyState[] = [];
  private sinceUs = 0;

  constructor(private readonly delayUs: (keys: number) => number) {}

  add(state: KeyState, nowUs: number): void {
    if (this.states.push(state) === 1) this.sinceUs = nowUs;
    this.dueUs = this.sinceUs + this.delayUs(this.states.length);
  }

  takeDue(nowUs: number): readonly KeyState[] {
    if (nowUs < this.dueUs) return [];
    const { states } = this;
    this.dueUs = Infinity;
    this.states = [];
    return states;
  }
}

/** Which keys have something to ask, and when. Keys that someone waits for go first. */
export class AskQueue {
  /** Calls that allowances have paid for since paced reports were last released. */
  draws = 0;
  private allReleasedAtUs = -Infinity;
  private readonly lists: Record<'urgent' | 'queued', KeyState[]> = { urgent: [], queued: [] };
  private readonly promptReports = new DelayedKeys((keys) =>
    keys < TUNING.backgroundBatchSize ? TUNING.promptReportUs : 0,
  );
  private readonly pacedReports = new DelayedKeys((keys) =>
    Math.max(TUNING.pacedReportUs, Math.min(TUNING.slowestReportUs, keys * TUNING.reportPaceUs)),
  );
  private readonly polls = new DelayedKeys(() => TUNING.pollUs);
  private readonly slowPolls = new DelayedKeys(() => TUNING.slowPollUs);

  constructor(private readonly wakeUp: WakeUpTimer) {}

  get urgentCount(): number {
    return this.lists.urgent.length;
  }

  get backgroundCount(): number {
    return this.lists.queued.length;
  }

  get nextDueUs(): number {
    const reportUs = Math.min(this.promptReports.dueUs, this.pacedReports.dueUs);
    return Math.min(reportUs, this.polls.dueUs, this.slowPolls.dueUs);
  }

  now(state: KeyState, nowUs: number): void {
    if (state.callers?.waiting || state.lease?.isRecalled) this.urgently(state, nowUs);
    else if (state.phase === 'idle') this.enter(state, 'queued', nowUs);
    else if (state.exchange) state.askAgain = true;
  }

  urgently(state: KeyState, nowUs: number): void {
    if (state.phase === 'idle' || state.phase === 'queued') this.enter(state, 'urgent', nowUs);
    else if (state.exchange) state.askAgain = true;
  }

  /** Spending that `mayWait` is reported later, the more keys there are that have some. */
  reportSoon(state: KeyState, mayWait: boolean, nowUs: number): void {
    const reports = mayWait ? this.pacedReports : this.promptReports;
    reports.add(state, nowUs);
    this.wakeUp.set(reports.dueUs, nowUs);
  }

  /** Asks again for calls that wait for a recall. */
  poll(state: KeyState, nowUs: number): void {
    const polls = (state.callers?.polls ?? 0) > TUNING.quickPolls ? this.slowPolls : this.polls;
    polls.add(state, nowUs);
    this.wakeUp.set(polls.dueUs, nowUs);
  }

  releaseDue(nowUs: number): void {
    for (const state of this.promptReports.takeDue(nowUs)) {
      if (state.unreported > 0) this.now(state, nowUs);
    }
    if (nowUs >= this.pacedReports.dueUs) this.releasePaced(nowUs);
    for (const polls of [this.polls, this.slowPolls]) {
      for (const state of polls.takeDue(nowUs)) if (state.callers?.waiting) this.now(state, nowUs);
    }
  }

  /** Removes up to `most` keys, which are then idle. */
  take(phase: 'urgent' | 'queued', most: number): KeyState[] {
    return this.lists[phase].splice(0, most).filter((state) => {
      if (state.phase !== phase) return false;
      state.phase = 'idle';
      return true;
    });
  }

  /** Keys evicted during a long outage would otherwise pile up here. */
  compact(): void {
    this.lists.queued = this.lists.queued.filter(({ phase }) => phase === 'queued');
  }

  /** On a busy instance, small spending from an allowance is reported when its key goes quiet, or each second. */
  private releasePaced(nowUs: number): void {
    const mayWait =
      this.draws >= TUNING.busyDraws &&
      nowUs + TUNING.pacedReportUs - this.allReleasedAtUs < TUNING.slowestReportUs;
    if (!mayWait) this.allReleasedAtUs = nowUs;
    this.draws = 0;
    for (const state of this.pacedReports.takeDue(nowUs)) {
      if (state.unreported === 0) continue;
      const isBusy = nowUs - state.lastSpendUs < TUNING.stillBusyUs && !state.lease?.unreported;
      if (mayWait && isBusy) this.pacedReports.add(state, nowUs);
      else this.now(state, nowUs);
    }
  }

  private enter(state: KeyState, phase: 'urgent' | 'queued', nowUs: number): void {
    state.phase = phase;
    this.lists[phase].push(state);
    this.wakeUp.set(nowUs, nowUs);
  }
}
