import { ALLOWANCE_LAPSE_US } from '@spillway/lease';
import type { CatalogChange, PolicyState } from '../../policies';
import { exactKeysOf } from './changed-keys';

/** An instance's own replica may see a change a poll later than this one does. */
const REMEMBER_MS = ALLOWANCE_LAPSE_US / 1000 + 1500;
const NONE: readonly PolicyState[] = [];

interface Former {
  readonly state: PolicyState;
  readonly untilMs: number;
}

/** By the exact key that a change concerned, or under `EVERY_KEY`. Oldest first. */
type ByKey = Map<string, Former[]>;
/** No key is empty. */
const EVERY_KEY = '';

/** The versions of each policy by which some instance may still reckon its allowances. */
export class FormerLimits {
  private readonly byPolicy = new Map<string, ByKey>();

  note(change: CatalogChange): void {
    const untilMs = performance.now() + REMEMBER_MS;
    for (const policy of change.policies) {
      const state = change.before.get(policy);
      if (!state) continue;
      const byKey: ByKey = this.byPolicy.get(policy) ?? new Map();
      this.byPolicy.set(policy, byKey);
      for (const key of exactKeysOf(change, policy) ?? [EVERY_KEY]) {
        byKey.set(key, [...(byKey.get(key) ?? []), { state, untilMs }]);
      }
    }
  }

  statesOf(policy: string, key: string): readonly PolicyState[] {
    const byKey = this.byPolicy.size > 0 ? this.byPolicy.get(policy) : undefined;
    if (!byKey) return NONE;
    return [...(byKey.get(EVERY_KEY) ?? []), ...(byKey.get(key) ?? [])].map(({ state }) => state);
  }

  forgetOld(): void {
    const nowMs = performance.now();
    for (const [policy, byKey] of this.byPolicy) {
      for (const [key, formers] of byKey) {
        while (formers[0] && formers[0].untilMs <= nowMs) formers.shift();
        if (formers.length === 0) byKey.delete(key);
      }
      if (byKey.size === 0) this.byPolicy.delete(policy);
    }
  }
}
