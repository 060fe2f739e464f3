import {
  identityOf,
  keepingRate,
  MAX_CHANGES_SHOWN,
  MAX_TEMPORARY_LAYERS,
  type FieldError,
  type Override,
  type OverrideChange,
  type PartialLimit,
  type Policy,
} from '@spillway/contracts';
import { isHashedKey } from '@spillway/contracts/keys';
import { Problem, visitAll, type Transaction } from '../../platform';
import { type PolicyState } from '../catalog/catalog-state';
import { overrideOf, sameFields, type ItemChange } from '../catalog/logged-change';
import {
  isBlock,
  liveLayersOf,
  layersOf,
  mapLayers,
  placeOf,
  remainingOf,
  stackOf,
} from '../catalog/override-stack';
import { OverrideTree } from '../catalog/override-tree';
import { sameOverride, unstamped } from '../catalog/stored-override';
import { underHash } from '../secrets/hashed-override';
import { ChangeList } from './change-list';
import type { CustomerDraft } from './customer-draft';

/** What a change would do, worked out from one CatalogState. */
export interface Draft {
  policies: PolicyDraft[];
  customers?: CustomerDraft;
  items?: ItemChange[];
  /** Names the change in the audit log. Unset, it is create, update or delete, whichever fits. */
  verb?: 'declare' | 'apply' | 'rollback' | 'bulk' | 'import' | 'expire' | 'update';
  /** In place of `verb`, for an action on one key of its only policy, or the erasure of a customer. */
  keyAction?: { verb: 'block' | 'unblock' | 'refill' | 'erase'; key: string };
  warnings?: FieldError[];
  /** Of an apply: the link to its file, if it gave one. */
  source?: string | undefined;
  /** `If-Match` holds the version of the one thing that it saves, and the planner has checked it. */
  checksVersion?: boolean;
  /** The duration behind each end that was counted from now. A preview and its save differ in those. */
  durationsByEnd?: Map<string, string>;
  /** Stores what must stand or fall with the change, in its transaction. */
  writeWithCommit?: (tx: Transaction, version: number) => Promise<void>;
}

/** One policy's share of a draft. */
export class PolicyDraft {
  readonly before: Policy | null;
  editsPolicy: boolean;
  private readonly changes = new ChangeList<OverrideChange>();
  readonly overrides = this.changes.all;
  readonly counts = this.changes.counts;
  unchanged = 0;
  /** Permanent overrides that a `merge` did not list, and was asked to count. */
  unlisted = 0;
  /** The first changes to permanent overrides that have a temporary one above them. */
  readonly beneathTemporary: OverrideChange[] = [];
  /** Whether `merge` leaves an override's note as it is. */
  keepsNotes = false;
  /** Which live temporary overrides `merge` may replace. Unset, all of a kind that is listed for their key. */
  mayReplace: ((layer: Override) => boolean) | undefined;

  constructor(
    readonly name: string,
    private readonly current: PolicyState | undefined,
    public after: Policy | null,
  ) {
    this.before = current?.policy ?? null;
    this.editsPolicy = !sameFields(this.before, after);
  }

  /** For a change that leaves the policy's own fields alone. */
  static within(current: PolicyState): PolicyDraft {
    return new PolicyDraft(current.policy.name, current, current.policy);
  }

  static async deleting(current: PolicyState): Promise<PolicyDraft> {
    const draft = new PolicyDraft(current.policy.name, current, null);
    await visitAll(current.overrides.inOrder(), (override) => draft.remove(override));
    return draft;
  }

  get isEmpty(): boolean {
    return this.overrides.length === 0 && !this.editsPolicy;
  }

  get startsHashing(): boolean {
    return Boolean(this.after?.secretKeys) && !this.before?.secretKeys;
  }

  get changesToShow(): OverrideChange[] {
    return this.changes.toShow;
  }

  /** Puts the policy in the form in which it is stored, which may turn out to be no edit. */
  restate(after: Policy): void {
    this.after = after;
    this.editsPolicy = !sameFields(this.before, after);
  }

  /** Each override may be set or removed once in a draft. It is logged as it is, so it has no other fields. */
  set(override: Override, existing = this.current?.overrides.get(identityOf(override))): void {
    if (sameOverride(existing, override)) return void this.unchanged++;
    const before = existing ? unstamped(existing) : null;
    this.record({ before, after: override });
  }

  remove(existing: Override): void {
    this.record({ before: unstamped(existing), after: null });
  }

  /**
   * Sets each override that a file lists. `others` says what to do about the permanent overrides
   * that are not among them.
   */
  async merge(listed?: OverrideTree<Override>, others?: 'remove' | 'count'): Promise<void> {
    const { current, startsHashing } = this;
    if (!listed && !startsHashing) return;
    const all = new OverrideTree(listed);
    const nowMs = Date.now();
    if (current && (others || startsHashing)) {
      await visitAll(current.overrides.inOrder(), (existing) => {
        if (all.get(identityOf(existing))) return;
        if (others && existing.expiresAt === undefined) {
          if (others === 'remove') return this.remove(existing);
          this.unlisted++;
        }
        if (!startsHashing || existing.match === 'prefix' || isHashedKey(existing.key)) return;
        // Limiters will ask for the key by its hash from now on, so its override moves there.
        this.remove(existing);
        const moved = remainingOf(underHash(existing), nowMs);
        if (!moved || current.overrides.get(identityOf(moved))) return;
        const wanted = all.get(identityOf(moved));
        all.set(wanted ? this.laidOver(moved, wanted, nowMs) : moved);
      });
    }
    await visitAll(all.inOrder(), (wanted) => {
      const existing = current?.overrides.get(identityOf(wanted));
      this.set(existing ? this.laidOver(existing, wanted, nowMs) : wanted, existing);
    });
  }

  /** Writes out the half of a rate that overrides took from the policy, if its period changes. */
  async keepRates(): Promise<void> {
    const { current, before, after } = this;
    if (!current || !before || !after) return;
    const isAtRisk = (own: PartialLimit): boolean => keepingRate(before, after, own) !== own;
    if (current.overrides.countLimits(isAtRisk) === 0) return this.merge();
    const kept = new OverrideTree<Override>();
    await visitAll(current.overrides.rules(), (existing) => {
      if (!layersOf(existing).some(isAtRisk)) return;
      const override = mapLayers(existing, (layer) => keepingRate(before, after, layer));
      kept.set(this.startsHashing && override.match === 'exact' ? underHash(override) : override);
    });
    await this.merge(kept);
  }

  private laidOver(existing: Override, wanted: Override, nowMs: number): Override {
    if (wanted.noteOnly) return { ...unstamped(existing), note: wanted.note };
    const keepsNote = this.keepsNotes && existing.note;
    if (!wanted.expiresAt) return keepsNote ? { ...wanted, note: existing.note } : wanted;
    const earlier = liveLayersOf(existing, nowMs).map(unstamped);
    const listed = layersOf(wanted).map((layer) => {
      const alike = earlier.filter((other) => isBlock(other) === isBlock(layer));
      const { note } =
        alike.find(({ expiresAt }) => expiresAt === layer.expiresAt) ?? alike[0] ?? {};
      return this.keepsNotes ? { ...layer, note } : layer;
    });
    const replaces = (other: Override, layer: Override): boolean =>
      this.mayReplace
        ? placeOf(other) === placeOf(layer) || this.mayReplace(layer)
        : isBlock(other) === isBlock(layer);
    const kept = earlier.filter((layer) => !listed.some((other) => replaces(other, layer)));
    if (listed.length + kept.length > MAX_TEMPORARY_LAYERS) {
      throw Problem.conflict(
        `${JSON.stringify(wanted.key)} would have more than ${MAX_TEMPORARY_LAYERS} temporary overrides in "${this.name}". Remove some first`,
      );
    }
    return stackOf([...listed, ...kept])!;
  }

  private record(change: OverrideChange): void {
    this.changes.add(change);
    const overrides = this.current?.overrides;
    if (!overrides?.temporaryCount || this.beneathTemporary.length >= MAX_CHANGES_SHOWN) return;
    const { key, match, expiresAt } = overrideOf(change);
    if (!expiresAt && overrides.get({ key, match, temporary: true }))
      this.beneathTemporary.push(change);
  }
}
