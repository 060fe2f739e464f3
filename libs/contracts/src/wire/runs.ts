// Many new keys make long runs of asks that differ only in their key. A run travels as one ask.
import type { Answer, Ask } from './lease';

/** A smaller batch is not worth comparing. */
export const FEWEST_ASKS_TO_COMPARE = 16;
const RESOLUTION_US = 10_000;

/** Dates allowance spending coarsely, so that asks can be alike. It errs late, which is the safe side. */
function roundSpendingTime(ask: Ask): void {
  if (ask.spentAgoUs && !ask.spent) ask.spentAgoUs -= ask.spentAgoUs % RESOLUTION_US;
}

/** Whether two asks, or two answers, differ in nothing but their key. */
export function areAlike<Item extends Ask | Answer>(one: Item, other: Item): boolean {
  if (one === other) return true;
  for (const field in one) {
    if (field === 'key' || one[field] === other[field]) continue;
    if (field !== 'calls' || !haveSameCosts(one as Ask, other as Ask)) return false;
  }
  for (const field in other) if (!(field in one)) return false;
  return true;
}

function haveSameCosts({ calls = [] }: Ask, { calls: others }: Ask): boolean {
  return calls.length === others?.length && calls.every((cost, at) => cost === others[at]);
}

export function packAsks(asks: Ask[]): Ask[] {
  if (asks.length < FEWEST_ASKS_TO_COMPARE) return asks;
  for (const ask of asks) roundSpendingTime(ask);
  return packRuns(asks, (first, rest) => ({ ...first, moreKeys: rest.map(({ key }) => key) }));
}

export function unpackAsks(packed: Ask[]): Ask[] {
  const asks: Ask[] = [];
  for (const item of packed) {
    if (!item.moreKeys) asks.push(item);
    else {
      const { moreKeys, ...first } = item;
      asks.push(first);
      for (const key of moreKeys) asks.push({ ...first, key });
    }
  }
  return asks;
}

export function packAnswers(answers: Answer[]): Answer[] {
  return packRuns(answers, (first, rest) => ({ ...first, repeats: rest.length }));
}

export function unpackAnswers(packed: Answer[]): Answer[] {
  const answers: Answer[] = [];
  for (const answer of packed) {
    for (let left = answer.repeats ?? 0; left >= 0; left--) answers.push(answer);
  }
  return answers;
}

function packRuns<Item extends Ask | Answer>(
  items: Item[],
  pack: (first: Item, rest: Item[]) => Item,
): Item[] {
  const packed: Item[] = [];
  for (let start = 0, end = 1; start < items.length; start = end++) {
    const first = items[start]!;
    while (end < items.length && areAlike(items[end]!, first)) end++;
    packed.push(end - start > 1 ? pack(first, items.slice(start + 1, end)) : first);
  }
  return packed;
}
