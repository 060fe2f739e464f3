import { batchesOf, nextSlice, sliceIsOver } from '../../platform';
import type { Part } from '../catalog/change-log.store';
import {
  keyHashOf,
  overrideOf,
  type LoggedChange,
  type LoggedPolicyChange,
} from '../catalog/logged-change';
import type { Draft } from './draft';

/** A draft as the log will hold it. */
export async function encode(
  { policies, items = [], keyAction }: Draft,
  version: number,
): Promise<{ change: LoggedChange; parts: Part[] }> {
  const encoded: LoggedPolicyChange[] = [];
  const parts: Part[] = [];
  for (const { name, before, after, overrides } of policies) {
    const texts: string[] = [];
    for (const batch of batchesOf(overrides)) {
      const text = JSON.stringify(batch);
      const keyHashes = batch.map((change) => keyHashOf(overrideOf(change).key));
      parts.push({ policy: name, position: texts.push(text) - 1, overrides: text, keyHashes });
      if (sliceIsOver()) await nextSlice();
    }
    encoded.push({ name, before, after, parts: texts });
  }
  const refilledKey = keyAction?.verb === 'refill' ? keyAction.key : undefined;
  const at = new Date().toISOString();
  return { change: { version, at, policies: encoded, items, refilledKey }, parts };
}
