import type { FollowUp } from '@spillway/contracts';

const MAX_FOLLOW_UPS = 10_000;

export type Settle = Extract<FollowUp, { action: 'settle' }>;

/**
 * What was settled, released or cancelled, until the server has confirmed it. Each counts once
 * however often it is sent. It rides in two batches, since the second may overtake the first with a
 * call that needs its slot. After that it is sent again only when overdue: a Worker's request may
 * have ended, and taken the fetch with it.
 */
export class FollowUps {
  private readonly unconfirmed = new Map<FollowUp, { sends: number; overdueAtMs: number }>();
  /** The settlements of one charge share a note of which is the latest. */
  private readonly series = new WeakMap<FollowUp, { latest: Settle }>();

  get isEmpty(): boolean {
    return this.unconfirmed.size === 0;
  }

  /** Whether any should be sent even with no batch to ride in. */
  hasDue(nowMs: number): boolean {
    for (const { overdueAtMs } of this.unconfirmed.values()) if (nowMs >= overdueAtMs) return true;
    return false;
  }

  /** False if there is no room. `replaced` is an earlier settlement of the same charge. */
  add(followUp: FollowUp, replaced?: Settle): boolean {
    const series = replaced && this.series.get(replaced);
    if (series) this.unconfirmed.delete(series.latest);
    if (this.unconfirmed.size >= MAX_FOLLOW_UPS) return false;
    if (followUp.action === 'settle')
      this.series.set(followUp, Object.assign(series ?? {}, { latest: followUp }));
    this.unconfirmed.set(followUp, { sends: 0, overdueAtMs: -Infinity });
    return true;
  }

  take(most: number, nowMs: number, patienceMs: number): FollowUp[] {
    const taken: FollowUp[] = [];
    for (const [followUp, state] of this.unconfirmed) {
      if (taken.length === most) break;
      if (state.sends >= 2 && nowMs < state.overdueAtMs) continue;
      state.sends++;
      state.overdueAtMs = nowMs + patienceMs;
      taken.push(followUp);
    }
    return taken;
  }

  /**
   * The server keeps the cost that reaches it last, and an old one in a batch that has just ended
   * may have been overtaken. The latest then goes again. Says whether any does.
   */
  restate(followUps: readonly FollowUp[]): boolean {
    let isAnyOld = false;
    for (const followUp of followUps) {
      const latest = this.series.get(followUp)?.latest;
      if (latest && latest.cost !== (followUp as Settle).cost)
        isAnyOld = this.add({ ...latest }, latest) || isAnyOld;
    }
    return isAnyOld;
  }

  confirm(followUps: readonly FollowUp[]): void {
    for (const followUp of followUps) this.unconfirmed.delete(followUp);
  }
}
