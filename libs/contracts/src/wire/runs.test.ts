import fc from 'fast-check';
import { expect, it } from 'vitest';
import { packAnswers, packAsks, unpackAnswers, unpackAsks } from './runs';

const few = fc.constantFrom(1, 1, 1, 2);
const inRuns = <Item>(item: fc.Arbitrary<Item>) =>
  fc
    .array(fc.tuple(item, fc.integer({ min: 1, max: 9 })))
    .map((runs) => runs.flatMap(([each, length]) => Array.from({ length }, () => ({ ...each }))));
const overTheWire = <Value>(value: Value): Value => JSON.parse(JSON.stringify(value));

it('unpacks the asks and answers that were packed', () => {
  const ask = fc.record(
    { policy: fc.constantFrom('a', 'b'), drawn: few, calls: fc.array(few, { maxLength: 2 }) },
    { requiredKeys: ['policy'] },
  );
  const answer = fc.record({ spent: few, served: few }, { requiredKeys: [] });
  fc.assert(
    fc.property(inRuns(ask), inRuns(answer), (keyless, answers) => {
      const asks = keyless.map((each, index) => ({ ...each, key: `k${index}` }));
      expect(unpackAsks(overTheWire(packAsks(asks)))).toEqual(asks);
      expect(unpackAnswers(overTheWire(packAnswers(answers)))).toMatchObject(answers);
    }),
    { seed: 1 },
  );
});

it('packs new keys that were spent within moments of each other, and dates none earlier', () => {
  const asks = Array.from({ length: 100 }, (_, at) => ({
    policy: 'a',
    key: `k${at}`,
    drawn: 1,
    spentAgoUs: 14_950 - 100 * at,
  }));
  expect(packAsks(asks).map((ask) => [ask.spentAgoUs, ask.moreKeys!.length])).toEqual([
    [10_000, 49],
    [0, 49],
  ]);
});
