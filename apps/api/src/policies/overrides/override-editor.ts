import {
  identityOf,
  MAX_TEMPORARY_LAYERS,
  type Override,
  type OverrideIdentity,
} from '@spillway/contracts';
import { Problem } from '../../platform';
import type { PolicyState } from '../catalog/catalog-state';
import { liveLayersOf, placeOf, replaces, stackOf } from '../catalog/override-stack';
import { unstamped } from '../catalog/stored-override';
import { PolicyDraft } from '../changes/draft';
import { idOf } from './override-view';

/** Adds and removes single overrides, and works out what that leaves of each stack. */
export class OverrideEditor {
  private readonly stacks = new Map<string, { identity: OverrideIdentity; layers: Override[] }>();
  private readonly nowMs = Date.now();

  constructor(private readonly current: PolicyState) {}

  add(added: Override): void {
    const stack = this.stackFor(added);
    stack.layers = [...stack.layers.filter((layer) => !replaces(added, layer)), added];
    if (stack.layers.length > MAX_TEMPORARY_LAYERS) {
      throw Problem.conflict(
        `A key holds at most ${MAX_TEMPORARY_LAYERS} temporary overrides. Remove one, or let this one outlast them`,
      );
    }
  }

  remove(removed: Override): void {
    const stack = this.stackFor(removed);
    stack.layers = stack.layers.filter((layer) => placeOf(layer) !== placeOf(removed));
  }

  toDraft(): PolicyDraft {
    const share = PolicyDraft.within(this.current);
    for (const { identity, layers } of this.stacks.values()) {
      const [existing, stack] = [this.current.overrides.get(identity), stackOf(layers)];
      if (stack) share.set(stack);
      else if (existing) share.remove(existing);
    }
    return share;
  }

  private stackFor(override: Override): { layers: Override[] } {
    const identity = identityOf(override);
    const id = idOf(identity);
    if (!this.stacks.has(id)) {
      const layers = liveLayersOf(this.current.overrides.get(identity), this.nowMs).map(unstamped);
      this.stacks.set(id, { identity, layers });
    }
    return this.stacks.get(id)!;
  }
}
