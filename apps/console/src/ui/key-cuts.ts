/** So much is shown before the first character that differs, to read it by. */
const LEAD_IN = 4;
/** At least this much of the end is kept together, since that is where ids are. */
const END_KEPT = 10;
/** This much of the start shows in the narrowest cell: when it is cut, and when the end is. */
const SEEN_OF_CUT_START = 3;
const SEEN_OF_WHOLE_START = 12;

function sharedStart(a: string, b = ''): number {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return length;
}

function cutOf(key: string, shared: number): number {
  const end = key.length - END_KEPT;
  if (shared < SEEN_OF_CUT_START) return end;
  return shared < SEEN_OF_WHOLE_START ? 0 : Math.min(shared - LEAD_IN, end);
}

/** Half of a surrogate pair, or a space at the edge of a part, would be spelled out as a code. */
const canCut = (key: string, at: number): boolean =>
  at === 0 || !(key.codePointAt(at - 1)! > 0xffff || key.slice(at - 1, at + 1).includes(' '));

/** For each key, where the part begins that tells it from the others, and so must stay in view. */
export function cutsOf(keys: Iterable<string>): Map<string, number> {
  const sorted = [...new Set(keys)].sort();
  return new Map(
    sorted.map((key, at) => {
      const shared = Math.max(sharedStart(key, sorted[at - 1]), sharedStart(key, sorted[at + 1]));
      let cut = Math.max(0, cutOf(key, shared));
      while (!canCut(key, cut)) cut--;
      return [key, cut];
    }),
  );
}
