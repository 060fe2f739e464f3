import {
  identityOf,
  type Override,
  type OverrideFilter,
  type OverrideIdentity,
} from '@spillway/contracts';
import { hashSecretKey } from '@spillway/contracts/keys';
import { BATCH_LENGTH, nextSlice, sliceIsOver } from '../../platform';
import type { PolicyState } from '../catalog/catalog-state';
import { layerRank } from '../catalog/override-order';
import { remainingOf } from '../catalog/override-stack';
import type { StoredOverride } from '../catalog/stored-override';

const LOOKS_PER_CLOCK_READ = 256;

/** The live overrides that pass a filter, by key, a batch at a time. */
export async function* searchOverrides(
  { policy, overrides }: PolicyState,
  filter: OverrideFilter,
  { after, batchSize = BATCH_LENGTH }: { after?: OverrideIdentity; batchSize?: number } = {},
): AsyncGenerator<StoredOverride[]> {
  const { plan, blocked, contains, search = '' } = filter;
  const isPastedSecret =
    policy.secretKeys && search !== '' && overrides.ofKey(hashSecretKey(search)).length > 0;
  const prefix = isPastedSecret ? hashSecretKey(search) : search;
  const text = contains?.toLowerCase();
  const nowMs = Date.now();
  const isSought = (layer: Override): boolean =>
    (plan === undefined || layer.plan === plan) &&
    (!text ||
      layer.key.toLowerCase().includes(text) ||
      (layer.note?.toLowerCase().includes(text) ?? false));
  const passes = (override: StoredOverride): boolean =>
    (isSought(override) || (override.covers?.some(isSought) ?? false)) &&
    (blocked === undefined || (override.capacity === 0) === blocked) &&
    !(override.key === after?.key && layerRank(identityOf(override)) <= layerRank(after));

  let batch: StoredOverride[] = [];
  let looks = 0;
  for (const stored of overrides.candidates(
    filter,
    after && after.key > prefix ? after.key : prefix,
  )) {
    if (!stored.key.startsWith(prefix)) break;
    const override = remainingOf(stored, nowMs);
    if (override && passes(override) && batch.push(override) === batchSize) {
      yield batch;
      batch = [];
      await nextSlice();
    } else if (++looks % LOOKS_PER_CLOCK_READ === 0 && sliceIsOver()) await nextSlice();
  }
  if (batch.length > 0) yield batch;
}
