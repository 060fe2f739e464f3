import { toMicroseconds } from '@spillway/bucket';
import {
  durationMs,
  type CustomerLookup,
  type OverrideIdentity,
  type OverrideIndex,
  type OverrideRule,
  type Policy,
} from '@spillway/contracts';
import type { Clock, KeyDigests } from '../host';
import { tokensOf } from '../rules/costs';
import { Keys } from '../rules/keys';
import { Rules } from '../rules/rules';
import type { Pauses } from '../scheduling/pauses';
import type { Queue } from '../scheduling/queue';
import { Slots, type FleetSlots } from '../scheduling/slots';
import { BucketTable } from '../tokens/bucket-table';
import { LeasedTokens, type LeaseHolder } from '../tokens/leased-tokens';
import { LocalBuckets } from '../tokens/local-buckets';
import type { TokenSource } from '../tokens/token-source';
import { UnlimitedTokens } from '../tokens/unlimited-tokens';
import type { Frame } from '../usage/frame';
import { Meter } from '../usage/meter';

/** Sweeping this many buckets at once is quicker than keeping old prefixes for them. */
const PROMPT_SWEEP_SLOTS = 1000;

/** A policy with its overrides, which are used as they are and never copied. */
export interface PolicyDefinition {
  readonly policy: Policy;
  readonly overrides: OverrideIndex;
  readonly customers?: CustomerLookup | undefined;
}

/** What all policies of one engine share. */
export interface PolicyOptions {
  readonly clock: Clock;
  readonly digests: KeyDigests;
  /** Most buckets kept in this process, per policy. */
  readonly maxKeys: number;
  /** Leases `fleet` scope's tokens. Without one, every bucket is in this process. */
  readonly holder?: LeaseHolder | undefined;
  /** Leases `instance` scope's too, for processes that together count as one instance. */
  readonly leasesEveryScope?: boolean;
  /** Counts `maxConcurrent` across the fleet. Without it, every count is this process's. */
  readonly fleetSlots?: FleetSlots | undefined;
  /** Callers release the fleet's slots of any policy, though no code here declares it. */
  readonly callersRelease?: boolean;
  readonly pauses: Pauses;
  /** Gets each second of each policy's usage. Without it, only totals are kept. */
  readonly onFrame?: ((frame: Frame) => void) | undefined;
}

/** One policy in this process: its rules, and the state of all its keys. */
export class LivePolicy {
  readonly name: string;
  readonly clock: Clock;
  readonly keys: Keys;
  readonly rules: Rules;
  readonly meter: Meter;
  /** By key, for as long as a call waits. */
  readonly queues = new Map<string, Queue>();
  /** By key: when its pause ends, or ended. */
  readonly pauses: Map<string, number>;
  /** How many instances use it, as the server last said. */
  instances = 1;
  readonly leased: LeasedTokens | undefined;
  private readonly table: BucketTable;
  private readonly local: LocalBuckets;
  private readonly ownSlots = new Slots();
  private revisionOfSweep = 0;

  // The rest follows from the policy in force.
  current!: Policy;
  /** The buckets of its scope, and what calls draw on: those, unless the policy is off. */
  buckets!: TokenSource;
  source!: TokenSource;
  /** Unset unless callers release their admissions, as code does that declares `maxConcurrent`. */
  slots: Slots | undefined = undefined;
  waits = false;
  maxWaitUs = 0;
  /** It enforces, and has no parent and no slots, so a call may take the fast path. */
  isPlain = false;

  /** `declared` is the code's version. A policy that comes from elsewhere has none. */
  constructor(
    { policy, overrides, customers }: PolicyDefinition,
    public declared: Policy | undefined,
    private readonly options: PolicyOptions,
    onActivity: () => void,
  ) {
    const { clock, holder } = options;
    this.name = policy.name;
    this.clock = clock;
    this.keys = new Keys(policy.name, options.digests);
    this.rules = new Rules(policy, overrides, customers, clock.calendar);
    this.meter = new Meter(policy.name, options.onFrame, onActivity);
    this.pauses = options.pauses.of(policy.name);
    this.table = new BucketTable(this.rules, options.maxKeys, (nowUs) =>
      this.meter.countForPolicy({ evictedKeys: 1 }, nowUs),
    );
    this.local = new LocalBuckets(this.table);
    this.leased = holder && new LeasedTokens(holder, this.rules, this.meter, clock);
    this.derive();
  }

  get overrides(): OverrideIndex {
    return this.rules.limits.overrides;
  }

  get keyCount(): number {
    return this.local.size + (this.leased?.size ?? 0);
  }

  costOf(cost: number | string | undefined): number {
    return cost === undefined ? 1 : tokensOf(cost, this.current, this.declared);
  }

  queueOf(key: string): Queue | undefined {
    return this.queues.size === 0 ? undefined : this.queues.get(key);
  }

  /** In the past if the key is not paused. */
  pausedUntilUs(key: string): number {
    return (this.pauses.size > 0 ? this.pauses.get(key) : undefined) ?? -Infinity;
  }

  markKeysSecret(): void {
    this.declared &&= { ...this.declared, secretKeys: true };
    this.derive();
  }

  /** What keys have spent stays spent. */
  change(policy: Policy, overrides: OverrideIndex, nowUs: number): void {
    const isSame =
      (overrides === this.overrides || overrides.size + this.overrides.size === 0) &&
      JSON.stringify(policy) === JSON.stringify(this.current);
    if (!isSame) this.revise(policy, overrides, nowUs);
  }

  /** Edits the overrides in place. Only an edit to prefixes concerns keys that it does not name. */
  editOverrides(set: OverrideRule[], remove: OverrideIdentity[], nowUs: number): void {
    const edited = [...set, ...remove];
    const editsPrefixes = edited.some(({ match }) => match === 'prefix');
    const keys = edited.flatMap(({ key, match }) => (match === 'exact' ? key : []));
    this.refreshKeys(keys, nowUs);
    // Buckets that have yet to catch up must still meet the prefixes that they missed.
    const mustFork =
      editsPrefixes && this.rules.hasHistory && this.sweep(PROMPT_SWEEP_SLOTS, nowUs);
    const overrides = mustFork ? this.overrides.withOwnPrefixes() : this.overrides;
    for (const identity of remove) overrides.delete(identity);
    for (const rule of set) overrides.set(rule);
    if (editsPrefixes) this.revise(this.current, overrides, nowUs);
    else this.refreshKeys(keys, nowUs);
  }

  /** Call it before an edit in place that concerns only these keys, and again after it. */
  refreshKeys(keys: readonly string[], nowUs: number): void {
    for (const key of keys) {
      this.table.refresh(key, nowUs);
      this.leased?.refresh(key, nowUs);
    }
  }

  refill(key: string, nowUs: number): void {
    this.table.forget(key);
    this.leased?.refill(key, nowUs);
  }

  /** Buckets take the change up when they are next used or swept. */
  revise(policy: Policy, overrides: OverrideIndex, nowUs: number): void {
    const wasLocal = this.buckets === this.local;
    this.rules.revise(policy, overrides, nowUs);
    this.derive();
    if (!wasLocal || this.buckets === this.local) return;
    // Otherwise sharing a quota would start it afresh.
    this.table.handOverQuotas(
      (key, plan, spent) => this.buckets.bucketOf(key, plan, nowUs).adjust(spent, nowUs),
      nowUs,
    );
  }

  /** A sweep catches every bucket up with the rules, and drops those that are full. */
  startSweep(): void {
    this.keys.forgetHashes();
    if (this.table.isSweeping) return;
    this.revisionOfSweep = this.rules.revision;
    this.table.startSweep();
  }

  /** Says whether there is more to do. A change that comes during one sweep is owed another. */
  sweep(most: number, nowUs: number): boolean {
    if (this.rules.hasHistory && !this.table.isSweeping) this.startSweep();
    if (this.table.sweep(most, nowUs)) return true;
    this.rules.forgetBefore(this.revisionOfSweep);
    return this.rules.hasHistory;
  }

  private derive(): void {
    const { policy } = this.rules.limits;
    const { declared, leased } = this;
    const isShared = policy.scope === 'fleet' || this.options.leasesEveryScope;
    this.current = policy;
    this.buckets = (isShared && leased) || this.local;
    this.source = policy.mode === 'off' ? new UnlimitedTokens(this.rules) : this.buckets;
    this.followSecrecy(policy.secretKeys || declared?.secretKeys === true);
    this.waits = policy.whenEmpty === 'wait';
    this.maxWaitUs = toMicroseconds(durationMs(policy.maxWait));
    this.slots = this.slotsUnder(policy);
    this.isPlain = policy.mode === 'enforce' && !policy.parent && !this.slots;
    leased?.follow(policy, this.clock.nowUs());
  }

  /** The server moves pauses to their keys' hashes too, but a moment later. */
  private followSecrecy(areSecret: boolean): void {
    const { keys, name, options } = this;
    if (areSecret && !keys.areSecret) {
      for (const [key, untilUs] of [...this.pauses]) {
        options.pauses.extend(name, keys.fromPlain(key), untilUs);
      }
    }
    keys.areSecret = areSecret;
  }

  private slotsUnder({
    maxConcurrent,
    scope,
    concurrencyScope = scope,
  }: Policy): Slots | undefined {
    const { ownSlots: slots, options } = this;
    slots.limit = maxConcurrent ?? Infinity;
    slots.fleet =
      maxConcurrent !== undefined && concurrencyScope === 'fleet' ? options.fleetSlots : undefined;
    const isReleased = this.declared?.maxConcurrent ?? (options.callersRelease && slots.fleet);
    return isReleased ? slots : undefined;
  }
}
