import { DELAYED, SHADOWED, type Cause } from '@spillway/contracts';
import { mayUsePolicy, type Actor } from '../../access';
import { notesOf } from '../storage/notes';
import * as t from '../storage/tally';
import { refusalsOf } from './figures';

const ELSEWHERE = 'elsewhere';

/** Accounts for every limited call of a noted tally, most calls first. */
export function causesOf(tally: t.Tally): Cause[] {
  if (t.limitedOf(tally) === 0) return [];
  const unexplained = new Map(Object.entries(refusalsOf(tally)))
    .set(DELAYED, tally[t.WAITED]!)
    .set(SHADOWED, tally[t.SHADOW_REJECTED]!)
    .set(ELSEWHERE, tally[t.REJECTED_ELSEWHERE]!);
  const explain = (reason: string, count: number): number => {
    const left = unexplained.get(reason) ?? 0;
    unexplained.set(reason, Math.max(0, left - count));
    return Math.min(left, count);
  };
  const causes: Cause[] = [];
  // First, since the notes of limits count these calls too.
  for (const { reason, because, count } of notesOf(tally, 'because')) {
    causes.push({ reason, because, calls: explain(reason, count) });
  }
  for (const { reason, limit, count } of notesOf(tally, 'limit')) {
    causes.push({ reason, calls: explain(reason, count), limit });
  }
  for (const { reason, policy, key, count } of notesOf(tally, 'refuser')) {
    causes.push({ reason, calls: explain(ELSEWHERE, count), refusedBy: { policy, key } });
  }
  for (const [reason, calls] of unexplained) causes.push({ reason, calls });
  return causes.filter(({ calls }) => calls > 0).sort(mostCallsFirst);
}

export const mostCallsFirst = (a: Cause, b: Cause): number => b.calls - a.calls;

/** A token that is restricted to some policies learns no key of another. */
export function shownTo<Shown extends Cause>(actor: Actor, causes: Shown[]): Shown[] {
  return causes.map((cause) => {
    const policy = cause.refusedBy?.policy;
    return policy && !mayUsePolicy(actor, policy) ? { ...cause, refusedBy: { policy } } : cause;
  });
}
