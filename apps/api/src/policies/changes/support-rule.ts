import {
  durationMs,
  limitInBrief,
  LONGEST_SUPPORT_RAISE_DAYS,
  type EffectiveLimit,
  type Override,
} from '@spillway/contracts';
import { Problem } from '../../platform';
import type { CatalogState, PolicyState } from '../catalog/catalog-state';
import { overrideOf } from '../catalog/logged-change';
import { isBlock, layersOf, placeOf } from '../catalog/override-stack';
import { sameOverride } from '../catalog/stored-override';
import type { CallerPlans } from '../effects/caller-plans';
import { limitLayersOf, subjectOf } from '../effects/limit-layers';
import type { Draft } from './draft';

const refusal = (rule: string): Problem =>
  Problem.forbidden(`The role support ${rule}. Ask an operator`);

const rateOf = ({ refill, per }: EffectiveLimit): number => refill / durationMs(per);

/** Support may refill, block and unblock one key, and raise it for a time or end that. Nothing else. */
export async function assertSupportMay(
  { policies, keyAction }: Draft,
  after: CatalogState,
  callerPlans: CallerPlans,
): Promise<void> {
  if (keyAction) return;
  const changes = policies.flatMap(({ name, overrides }) =>
    overrides.map((change) => ({ name, ...change })),
  );
  if (changes.length > 1 && changes.every((change) => overrideOf(change).expiresAt)) {
    throw refusal('may change one key at a time');
  }
  for (const change of changes) {
    const { match, expiresAt } = overrideOf(change);
    if (match !== 'exact') throw refusal('may change the limit of a key, but not of a prefix');
    if (!expiresAt) throw refusal('may change a limit only for a time, and no permanent override');
    const earlier = layersOf(change.before);
    for (const layer of layersOf(change.after)) {
      const isNew = !earlier.some((other) => sameOverride(other, layer));
      if (!isNew || isBlock(layer)) continue;
      const policy = after.require(change.name);
      assertShortRaise(layer, policy, (await callerPlans.of([policy], [layer.key])).get(layer.key));
    }
  }
}

function assertShortRaise(
  raise: Override,
  policy: PolicyState,
  callerPlan: string | undefined,
): void {
  const nowMs = Date.now();
  if (Date.parse(raise.expiresAt!) > nowMs + durationMs(`${LONGEST_SUPPORT_RAISE_DAYS}d`)) {
    throw refusal(`may raise a limit for at most ${LONGEST_SUPPORT_RAISE_DAYS} days`);
  }
  const layers = limitLayersOf(policy, { ...subjectOf(raise), callerPlan }, nowMs);
  const at = layers.findIndex(({ override }) => override && placeOf(override) === placeOf(raise));
  if (at < 0) return;
  const [raised, beneath] = [layers[at]!.limit, layers[at + 1]!.limit];
  if (raised.capacity < beneath.capacity || rateOf(raised) < rateOf(beneath)) {
    throw refusal(`may raise a limit, but not lower it from ${limitInBrief(beneath)}`);
  }
}
