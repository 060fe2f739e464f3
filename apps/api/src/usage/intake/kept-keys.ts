import { Injectable } from '@nestjs/common';
import { Jobs, nextSlice, sliceIsOver } from '../../platform';
import { PolicyCatalog } from '../../policies';
import { getOrAdd } from '../maps';
import { KEYS, TOTALS, type Sheet } from '../storage/layout';
import { UsageSettings } from '../usage-settings';
import { KeyTracker } from './key-tracker';

const AGE_MS = 30_000;
/** All policies together get this many times one policy's cap, but each gets a hundredth of it. */
const CAPS_IN_ALL = 20;
/** Instances of one policy that a block names. Past it, the least busy are summed as one. */
const SOURCE_CAP = 20_000;

/** A per-customer policy names this many times more keys, and every registered customer besides. */
const CUSTOMER_CAPS = 10;

interface KeyLimit {
  cap: number;
  isOverridden(key: string): boolean;
  /** Such keys do not count towards the cap. */
  isAlwaysKept(key: string): boolean;
}

const none = (): boolean => false;

/** Which keys of each policy this replica stores by name. */
@Injectable()
export class KeptKeys {
  private readonly trackers = new Map<string, KeyTracker>();
  size = 0;

  constructor(
    private readonly catalog: PolicyCatalog,
    private readonly settings: UsageSettings,
    jobs: Jobs,
  ) {
    jobs.every('usage-keys', AGE_MS, () => this.age());
  }

  /** A function that says whether to keep a key, given the weight of one second of it. */
  of(policy: string): (key: string, weight: number) => boolean {
    const tracker = getOrAdd(this.trackers, policy, () => new KeyTracker());
    const { keyCap } = this.settings;
    const left = CAPS_IN_ALL * keyCap - (this.size - tracker.size);
    const cap = Math.max(Math.ceil(keyCap / 100), Math.min(this.capOf(policy), left));
    const isCustomer = this.customersIn(policy);
    tracker.isOverridden = this.overriddenIn(policy);
    return (key, weight) => {
      if (isCustomer(key)) return true;
      this.size -= tracker.size;
      const keeps = tracker.keeps(key, weight, cap);
      this.size += tracker.size;
      return keeps;
    };
  }

  /** How many keys a stored block may name, and which matter more. */
  limitOf({ sheet, policy }: { sheet: Sheet; policy: string }): KeyLimit {
    if (sheet !== KEYS) {
      return {
        cap: sheet === TOTALS ? Infinity : SOURCE_CAP,
        isOverridden: none,
        isAlwaysKept: none,
      };
    }
    return {
      cap: 2 * this.capOf(policy),
      isOverridden: this.overriddenIn(policy),
      isAlwaysKept: this.customersIn(policy),
    };
  }

  capOf(policy: string): number {
    const isPerCustomer = this.catalog.state.get(policy)?.policy.perCustomer;
    return this.settings.keyCap * (isPerCustomer ? CUSTOMER_CAPS : 1);
  }

  private customersIn(policy: string): (key: string) => boolean {
    const customers = this.catalog.state.get(policy)?.customers;
    return customers?.size ? (key) => customers.get(key) !== undefined : none;
  }

  private overriddenIn(policy: string): (key: string) => boolean {
    const overrides = this.catalog.state.get(policy)?.overrides;
    return overrides?.size ? (key) => overrides.ofKey(key).length > 0 : none;
  }

  private async age(): Promise<void> {
    for (const [policy, tracker] of this.trackers) {
      this.size -= tracker.size;
      tracker.age();
      this.size += tracker.size;
      if (tracker.size === 0) this.trackers.delete(policy);
      if (sliceIsOver()) await nextSlice();
    }
  }
}
