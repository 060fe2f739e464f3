import { DELAYED, plural, type Cause } from '@spillway/contracts';

/** A policy that waits is meant to delay some calls. Past this share, "it fits" would mislead. */
const USUAL_SHARE = 0.1;

const CAUSES = new Map([
  ['tokens', 'for tokens'],
  ['concurrency', 'for one of the calls that were running to end'],
  ['paused', 'for a pause to end'],
]);

/** The calls that waited, with a sentence on them, if they were many. A replay cannot tell, as it sees them admitted. */
export function delaysOf(
  causes: Cause[],
  calls: number,
): { calls: number; words: string } | undefined {
  const byCause = new Map<string, number>();
  let waited = 0;
  for (const { reason, because = 'tokens', calls: count } of causes) {
    if (reason !== DELAYED) continue;
    byCause.set(because, (byCause.get(because) ?? 0) + count);
    waited += count;
  }
  if (waited <= USUAL_SHARE * calls) return undefined;
  const [main] = [...byCause].sort(([, one], [, other]) => other - one)[0]!;
  const cause = CAUSES.get(main) ?? `because of "${main}"`;
  const mostly = byCause.size > 1 ? ', most of them' : '';
  const words = `${waited.toLocaleString('en')} of ${plural(calls, 'call')} had to wait${mostly} ${cause}.`;
  return { calls: waited, words };
}
