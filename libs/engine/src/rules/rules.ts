import type { Calendar } from '@spillway/bucket';
import type { CustomerLookup, OverrideIndex, Policy } from '@spillway/contracts';
import { PolicyLimits, type Terms } from './policy-limits';

interface Revision {
  readonly limits: PolicyLimits;
  readonly sinceUs: number;
}

/**
 * One policy's limits through its changes. A change touches no bucket: each catches up when it is
 * next used or swept, by going through the revisions that it missed.
 */
export class Rules {
  /** The number of the revision in force. */
  revision = 0;
  limits: PolicyLimits;
  /** The revisions that some bucket may still be under, oldest first. The last is in force. */
  private readonly history: Revision[];

  constructor(
    policy: Policy,
    overrides: OverrideIndex,
    /** Others that take their place count from the next revision on. */
    public customers: CustomerLookup | undefined,
    private readonly calendar: Calendar,
  ) {
    this.limits = new PolicyLimits(policy, overrides, customers, calendar);
    this.history = [{ limits: this.limits, sinceUs: -Infinity }];
  }

  get hasHistory(): boolean {
    return this.history.length > 1;
  }

  /** Makes every `Terms` handed out so far stale. */
  revise(policy: Policy, overrides: OverrideIndex, sinceUs: number): void {
    this.limits = new PolicyLimits(
      policy,
      overrides,
      this.customers,
      this.calendar,
      ++this.revision,
    );
    this.history.push({ limits: this.limits, sinceUs });
  }

  /** A key that is further behind will go straight to this revision. */
  forgetBefore(revision: number): void {
    this.history.splice(0, revision - this.oldestRevision);
  }

  /** Whether terms that a key was given are still right for a call that names `plan`. */
  stillHold(terms: Terms, plan: string | undefined, nowUs: number): boolean {
    // Comparing with the constant is inlined, and comparing two values that may be undefined is a call.
    const isSamePlan = plan === undefined ? terms.plan === undefined : terms.plan === plan;
    return terms.revision === this.revision && nowUs < terms.endsAtUs && isSamePlan;
  }

  /**
   * Leads a key from its terms to those that apply now. Each change that it missed is given with
   * the time at which it came, so that a bucket settles then and not when it is next used.
   */
  follow(
    from: Terms,
    key: string,
    plan: string | undefined,
    nowUs: number,
    move: (to: Terms, atUs: number) => void,
  ): void {
    let terms = from;
    while (!this.stillHold(terms, terms.plan, nowUs)) {
      const at = terms.revision - this.oldestRevision;
      const next = this.history[Math.max(0, at + 1)];
      const isRevised = next !== undefined && next.sinceUs <= terms.endsAtUs;
      const atUs = isRevised ? next.sinceUs : terms.endsAtUs;
      const { limits } = isRevised ? next : this.history[Math.max(0, at)]!;
      const successor = limits.of(key, terms.plan, atUs);
      // The calendar was set back, and an override that had ended is in force again.
      if (successor === terms) break;
      move((terms = successor), atUs);
    }
    const current = this.limits.of(key, plan, nowUs);
    if (current !== terms) move(current, nowUs);
  }

  private get oldestRevision(): number {
    return this.revision - this.history.length + 1;
  }
}
