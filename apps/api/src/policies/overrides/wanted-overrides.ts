import {
  capacityWarnings,
  hasEnded,
  MAX_KEY_LENGTH,
  MAX_TEMPORARY_LAYERS,
  overrideFault,
  type FieldError,
  type Override,
  type Policy,
} from '@spillway/contracts';
import { storedKeyOf } from '../catalog/catalog-state';
import { layersOf, placeOf, stackOf } from '../catalog/override-stack';
import { OverrideTree } from '../catalog/override-tree';
import { namesLimit, sameOverride } from '../catalog/stored-override';
import { InputProblems, type Origin } from '../changes/input-problems';

/** Exports hold overrides with no fields of their own, so in a file a note beside one cannot mean less. */
const NOTE_PINS = {
  field: 'note',
  message:
    "has no limit beside it, so the key gets the policy's own, whatever its plan or prefix. For a note alone, set noteOnly, or in CSV leave match empty",
};

/** A symbol, so that it stays out of the override's JSON with no need for a copy. */
const ORIGIN = Symbol('origin');
type Wanted = Override & { [ORIGIN]: Origin };

/** Gathers the overrides that a caller sent for one policy, in stored form, with all that is wrong with them. */
export class WantedOverrides extends InputProblems {
  readonly tree = new OverrideTree<Wanted>();
  /** How many were left out because they have ended. */
  endedCount = 0;
  /** The caller had no way to give notes, so those that the overrides have should stay. */
  keepsNotes = false;
  private readonly nowMs = Date.now();
  private readonly hasCosts: boolean;

  /** A file may be older than some of its overrides' ends, and those are then only left out. */
  constructor(
    readonly policy: Policy,
    private readonly ended: 'refuse' | 'skip',
  ) {
    super();
    this.hasCosts = Object.keys(policy.costs).length > 0;
  }

  add(
    { key, match, capacity, refill, per, plan, expiresAt, note, noteOnly }: Override,
    origin: Origin,
  ): Override | undefined {
    const { policy } = this;
    const wanted: Wanted = {
      key: policy.secretKeys ? storedKeyOf(policy, key) : key,
      match,
      capacity,
      refill,
      per,
      plan,
      expiresAt: expiresAt && new Date(expiresAt).toISOString(),
      note: note || undefined,
      noteOnly,
      [ORIGIN]: origin,
    };
    if (noteOnly && namesLimit(wanted)) wanted.noteOnly = undefined;
    const fault = this.faultOf(wanted);
    if (fault) return void this.refuse(origin, fault);
    if (hasEnded(wanted, this.nowMs)) {
      this.endedCount++;
      if (this.ended === 'refuse')
        this.refuse(origin, { field: 'expiresAt', message: 'must be in the future' });
      else
        this.warn(origin, {
          field: 'expiresAt',
          message: 'has passed, so this override was left out',
        });
      return undefined;
    }
    const others = this.tree.add(wanted);
    const clash = others && this.addBeside(others, wanted);
    if (clash) return void this.refuse(origin, clash);
    if (this.ended === 'skip' && note && !noteOnly && !namesLimit(wanted))
      this.warn(origin, NOTE_PINS);
    if (this.hasCosts)
      capacityWarnings(policy, capacity, 'capacity').forEach((warning) =>
        this.warn(origin, warning),
      );
    return wanted;
  }

  /** Temporary overrides of one key lie above each other, if their ends differ. */
  private addBeside(others: Wanted, wanted: Wanted): FieldError | undefined {
    const layers = layersOf(others);
    const twin = wanted.expiresAt
      ? layers.find((layer) => placeOf(layer) === placeOf(wanted))
      : others;
    if (sameOverride(twin, wanted)) return undefined;
    const origin = others[ORIGIN];
    const where = typeof origin === 'number' ? `on line ${origin}` : `at ${origin}`;
    if (twin) return { field: 'key', message: `is also ${where}, with other values` };
    if (layers.length >= MAX_TEMPORARY_LAYERS)
      return { field: 'key', message: `has more than ${MAX_TEMPORARY_LAYERS} temporary overrides` };
    return void this.tree.set(stackOf([...layers, wanted])!);
  }

  private faultOf(override: Override): FieldError | undefined {
    if (
      override.noteOnly &&
      (override.match === 'prefix' || override.expiresAt || !override.note)
    ) {
      const message =
        'or a plan is required. Only a permanent override of one key can be a note alone';
      return { field: 'capacity', message };
    }
    if (override.key.length > MAX_KEY_LENGTH) {
      return { field: 'key', message: `must be at most ${MAX_KEY_LENGTH} characters` };
    }
    // A zone's offset can carry a date into a year that ISO 8601 writes with a sign.
    if (override.expiresAt && !/^\d/.test(override.expiresAt)) {
      return { field: 'expiresAt', message: 'must be before the year 10000' };
    }
    return overrideFault(this.policy, override);
  }
}
