import type { FollowUp } from '@spillway/contracts';

const MAX_FOLLOW_UPS = 10_000;

/**
 * What was settled, released or cancelled, until the server has confirmed it. Each counts once
 * however often it is sent. It rides in two batches, since the second may overtake the first with a
 * call that needs its slot. After that it is sent again only when overdue: a Worker's request may
 * have ended, and taken the fetch with it.
 */
export class FollowUps {
  private readonly unconfirmed = new Map<FollowUp, { sends: number; overdueAtMs: number }>();

  get isEmpty(): boolean {
    return this.unconfirmed.size === 0;
  }

  /** Whether any should be sent even with no batch to ride in. */
  hasDue(nowMs: number): boolean {
    for (const { overdueAtMs } of this.unconfirmed.values()) if (nowMs >= overdueAtMs) return true;
    return false;
  }

  /** False if there is no room. */
  add(followUp: FollowUp): boolean {
    if (this.unconfirmed.size >= MAX_FOLLOW_UPS) return false;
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

  confirm(followUps: readonly FollowUp[]): void {
    for (const followUp of followUps) this.unconfirmed.delete(followUp);
  }
}
