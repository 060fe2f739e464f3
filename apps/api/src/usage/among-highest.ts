/** A test to put to the same scores in turn, which the `count` highest pass. Earlier ones win ties. */
export function amongHighest(scores: Float64Array, count: number): (score: number) => boolean {
  if (scores.length <= count) return () => true;
  const sorted = scores.toSorted();
  const lowest = sorted[scores.length - count]!;
  let ties = sorted.lastIndexOf(lowest) + 1 - (scores.length - count);
  return (score) => score > lowest || (score === lowest && ties-- > 0);
}
