// The temporary overrides of one key or prefix form a stack: blocks on top, and then whichever ends
// first. It is stored, logged and sent as its top layer, which holds the others in `covers`.
import { hasEnded, type Override, type OverrideChange } from '@spillway/contracts';
import { sameOverride, unstamped } from './stored-override';

export const isBlock = ({ capacity }: Override): boolean => capacity === 0;

/** Sorts a layer into its stack, where no other has the same. */
export function placeOf(layer: Override): string {
  return `${isBlock(layer) ? 'block' : 'limit'} ${layer.expiresAt}`;
}

/** Top first, each with whatever else the stack has, such as its stamp. A permanent override has one. */
export function layersOf<Stack extends Override>(stack: Stack | null | undefined): Stack[] {
  if (!stack?.covers) return stack ? [stack] : [];
  return [stack, ...stack.covers].map((layer) => ({
    ...stack,
    ...unstamped(layer),
    covers: undefined,
  }));
}

export function liveLayersOf<Stack extends Override>(
  stack: Stack | null | undefined,
  epochMs: number,
): Stack[] {
  return layersOf(stack).filter((layer) => !hasEnded(layer, epochMs));
}

export function stackOf<Layer extends Override>(layers: Layer[]): Layer | undefined {
  if (layers.length <= 1) return layers[0];
  const [top, ...covered] = layers.toSorted((a, b) => (placeOf(a) < placeOf(b) ? -1 : 1));
  return { ...top!, covers: covered.map(unstamped) };
}

/** Without the layers that have ended, which are gone for callers even before they are swept. */
export function remainingOf<Stack extends Override>(
  stack: Stack | null | undefined,
  epochMs: number,
): Stack | undefined {
  return stack?.expiresAt ? stackOf(liveLayersOf(stack, epochMs)) : (stack ?? undefined);
}

export function mapLayers(stack: Override, change: (layer: Override) => Override): Override {
  return stackOf(layersOf(stack).map((layer) => change(unstamped(layer))))!;
}

/** A limit never replaces a block, nor the reverse, and nothing replaces what would outlast it. */
export function replaces(added: Override, layer: Override): boolean {
  if (!added.expiresAt) return true;
  return isBlock(added) === isBlock(layer) && layer.expiresAt! <= added.expiresAt;
}

/** A change to a stack as people see it: the one layer that came, went or changed, if it was only one. */
export function asLayerChange(change: OverrideChange): OverrideChange {
  const [before, after] = [layersOf(change.before), layersOf(change.after)];
  const missing = (layers: Override[], from: Override[]): Override[] =>
    layers.filter((layer) => !from.some((other) => sameOverride(layer, other)));
  const [gone, added] = [missing(before, after), missing(after, before)];
  if (gone.length > 1 || added.length > 1) return change;
  return { before: gone[0] ?? null, after: added[0] ?? null };
}
