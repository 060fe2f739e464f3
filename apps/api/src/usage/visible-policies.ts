import { assertMayUsePolicy, mayUsePolicy, type Actor } from '../access';
import type { CatalogState } from '../policies';

/** Who asks, and the policies as they are now. */
export interface Viewer {
  actor: Actor;
  catalog: CatalogState;
}

/** The one policy that the actor named, or else all that it may see. */
export function visiblePolicies(catalog: CatalogState, actor: Actor, named?: string): string[] {
  if (named) {
    assertMayUsePolicy(actor, named);
    return [catalog.require(named).policy.name];
  }
  return catalog
    .all()
    .map(({ policy }) => policy.name)
    .filter((name) => mayUsePolicy(actor, name));
}
