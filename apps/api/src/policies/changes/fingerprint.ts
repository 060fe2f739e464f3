import { sortedFields } from '@spillway/contracts';
import { createHash } from 'node:crypto';
import { nextSlice, sliceIsOver, visitAll } from '../../platform';
import { overrideOf } from '../catalog/logged-change';
import { toRule } from '../catalog/stored-override';
import type { PreparedChange } from './change-committer';

const END = /(?<="expiresAt":")[^"]+/g;

/** Equal for two changes that do the same to the same things, whatever their versions or replicas. */
export async function fingerprintOf({
  change,
  effective,
  before,
}: PreparedChange): Promise<string> {
  const { policies, items } = change;
  const { durationsByEnd } = effective;
  const hash = createHash('sha256').update(JSON.stringify(items, sortedFields));
  await visitAll(policies, (policy) =>
    hash.update(JSON.stringify({ ...policy, parts: policy.parts.length }, sortedFields)),
  );
  for (const part of [...policies.flatMap(({ parts }) => parts), ...change.customerParts]) {
    hash.update(
      durationsByEnd?.size ? part.replace(END, (end) => durationsByEnd.get(end) ?? end) : part,
    );
    if (sliceIsOver()) await nextSlice();
  }
  // The preview also showed what lies above and beneath the overrides that it listed.
  const nowMs = Date.now();
  for (const { name, changesToShow } of effective.policies) {
    const overrides = before.get(name)?.overrides;
    await visitAll(changesToShow, (shown) =>
      hash.update(
        JSON.stringify(overrides?.matching(overrideOf(shown).key, nowMs).map(toRule) ?? []),
      ),
    );
  }
  return hash.digest('hex').slice(0, 16);
}
