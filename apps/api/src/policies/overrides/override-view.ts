import { identityOf, type OverrideIdentity, type OverrideView } from '@spillway/contracts';
import { z } from 'zod';
import type { PolicyState } from '../catalog/catalog-state';
import { liveLayersOf, placeOf, remainingOf } from '../catalog/override-stack';
import type { StoredOverride } from '../catalog/stored-override';

/** A stack's top layer, or with a `place`, one of those that it covers. */
export interface OverrideAddress extends OverrideIdentity {
  place?: string;
}

const addressSchema = z
  .tuple([z.string(), z.enum(['exact', 'prefix']), z.boolean(), z.string().optional()])
  .transform(([key, match, temporary, place]) => ({ key, match, temporary, place }));

/** An id spells out the address, so finding an override by it needs no second index. */
export function idOf({ key, match, temporary, place }: OverrideAddress): string {
  const parts = [key, match, temporary, ...(place ? [place] : [])];
  return Buffer.from(JSON.stringify(parts)).toString('base64url');
}

export function addressFromId(id: string): OverrideAddress | undefined {
  try {
    return addressSchema.parse(JSON.parse(Buffer.from(id, 'base64url').toString()));
  } catch {
    return undefined;
  }
}

export function viewOfOverride(policy: string, override: StoredOverride): OverrideView {
  return { id: idOf(identityOf(override)), policy, ...override };
}

/** Of one layer, whether or not it is on top. */
export function viewOfLayer(
  { policy, overrides }: PolicyState,
  layer: StoredOverride,
): OverrideView {
  const identity = identityOf(layer);
  const stack = remainingOf(overrides.get(identity), Date.now()) ?? layer;
  if (placeOf(stack) === placeOf(layer)) return viewOfOverride(policy.name, stack);
  return {
    ...viewOfOverride(policy.name, layer),
    id: idOf({ ...identity, place: placeOf(layer) }),
  };
}

export function findOverride(
  state: PolicyState,
  address: OverrideAddress | undefined,
): OverrideView | undefined {
  const layer = liveLayersOf(address && state.overrides.get(address), Date.now()).find(
    (candidate) => address!.place === undefined || address!.place === placeOf(candidate),
  );
  return layer && viewOfLayer(state, layer);
}
