import { notesOf } from '../storage/notes';
import * as t from '../storage/tally';

/**
 * A call is counted under each of its limits. Given the sum of some policies' totals, this leaves
 * each call once. One whose first or refusing limit is not among them stays where it is.
 */
export function countOnce(sum: t.Tally, policies: ReadonlySet<string>): t.Tally {
  const once = t.addTally(t.newNotedTally(), sum);
  for (const { policy, column, count } of notesOf(sum, 'repeat')) {
    if (policies.has(policy)) once[column] = Math.max(0, once[column]! - count);
  }

  let refusedOutside = 0;
  for (const { name, policy, count } of notesOf(sum, 'refuser')) {
    if (policies.has(policy)) once.notes!.delete(name);
    else refusedOutside += count;
  }
  const share = Math.min(1, refusedOutside / (sum[t.REJECTED_ELSEWHERE] || 1));
  once[t.REJECTED_ELSEWHERE] = Math.round(share * sum[t.REJECTED_ELSEWHERE]!);
  once[t.ELSEWHERE_TOKENS] = Math.round(share * sum[t.ELSEWHERE_TOKENS]!);
  return once;
}
