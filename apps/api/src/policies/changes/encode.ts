import type { CustomerChange, OverrideChange } from '@spillway/contracts';
import { batchesOf, nextSlice, sliceIsOver } from '../../platform';
import type { ChangePart } from '../catalog/change-log.store';
import {
  keyHashOf,
  keyOf,
  OF_CUSTOMERS,
  type LoggedChange,
  type LoggedPolicyChange,
} from '../catalog/logged-change';
import type { Draft } from './draft';

/** A draft as the log will hold it. */
export async function encode(
  { policies, customers, items = [], keyAction }: Draft,
  version: number,
): Promise<{ change: LoggedChange; parts: ChangePart[] }> {
  const parts: ChangePart[] = [];
  async function partsOf(
    policy: string,
    changes: (OverrideChange | CustomerChange)[],
  ): Promise<string[]> {
    const texts: string[] = [];
    for (const batch of batchesOf(changes)) {
      const text = JSON.stringify(batch);
      const keyHashes = batch.map((change) => keyHashOf(keyOf(change)));
      parts.push({ policy, position: texts.push(text) - 1, overrides: text, keyHashes });
      if (sliceIsOver()) await nextSlice();
    }
    return texts;
  }
  const encoded: LoggedPolicyChange[] = [];
  for (const { name, before, after, overrides } of policies)
    encoded.push({ name, before, after, parts: await partsOf(name, overrides) });
  const customerParts = await partsOf(OF_CUSTOMERS, customers?.all ?? []);
  const refilledKey = keyAction?.verb === 'refill' ? keyAction.key : undefined;
  const at = new Date().toISOString();
  return { change: { version, at, policies: encoded, customerParts, items, refilledKey }, parts };
}
