import type { BlindSpot, Policy } from '@spillway/contracts';
import { isDeepStrictEqual } from 'node:util';
import * as t from '../storage/tally';

export interface ReplayFacts {
  before: Policy;
  after: Policy;
  recorded: t.Tally;
  folded: t.Tally;
  /** The range reached back further than demand is kept. */
  shortened: boolean;
}

const UNMODELLED_FIELDS = ['costs', 'parent', 'maxConcurrent', 'onOutage'] as const;

/** What a replay of this demand could not see. */
export function blindSpotsOf({
  before,
  after,
  recorded,
  folded,
  shortened,
}: ReplayFacts): BlindSpot[] {
  const foldedCalls = t.callsOf(folded);
  const unmodelled = UNMODELLED_FIELDS.filter(
    (field) => !isDeepStrictEqual(before[field], after[field]),
  );
  const spots: [BlindSpot['kind'], applies: unknown, message: string][] = [
    [
      'timing',
      true,
      "A key's calls are taken as evenly spread between its first and last of each second, so a capacity of only a few calls may reject more than shown.",
    ],
    [
      'reaction',
      true,
      'Callers are taken to send the same calls, though rejections make some retry and others back off.',
    ],
    [
      'folded',
      foldedCalls > 0,
      `${foldedCalls.toLocaleString('en')} of the policy's calls are not kept under their keys, and were not replayed.`,
    ],
    [
      'history',
      shortened,
      'Demand is no longer kept for the start of this range, so the replay begins later.',
    ],
    [
      'costs',
      t.hasCosts(recorded),
      "Each call's cost is not recorded. It is estimated from the sum and spread of its key's costs in that second.",
    ],
    [
      'instances',
      before.scope === 'instance' || after.scope === 'instance',
      "Where several instances had a key's calls, each is taken to have had an equal part.",
    ],
    [
      'parent',
      before.parent || recorded[t.REJECTED_ELSEWHERE],
      'Parents and the other limits of a call are not replayed, and calls that they rejected are not in this demand.',
    ],
    [
      'waiting',
      recorded[t.WAITED],
      'Calls that waited are replayed at the time they were admitted, which smooths their bursts.',
    ],
    [
      'unmodelled',
      unmodelled.length > 0,
      `The replay leaves out the change to ${unmodelled.join(', ')}.`,
    ],
  ];
  return spots.filter(([, applies]) => applies).map(([kind, , message]) => ({ kind, message }));
}
