import type { SlotEntry, SlotResult } from '@spillway/lease/slots';

/** Keys with a slot or a queue, for each policy. For a further key, `onOutage` decides. */
export const MAX_KEYS = 100_000;

/** It may run more than once. */
export type SlotChange = (entry: SlotEntry | undefined, nowUs: number) => SlotResult;

export interface SlotStore {
  /** One update of a key at a time. */
  update(policy: string, key: string, change: SlotChange): Promise<SlotResult>;
}

export function tooManyKeys(policy: string): Error {
  return new Error(`"${policy}" has calls running on too many keys`);
}
