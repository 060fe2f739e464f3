import fc from 'fast-check';
import { expect, it } from 'vitest';
import { KeyMap } from './key-map';

it('holds what a Map would, as its first Map fills and empties', () => {
  const steps = fc.array(fc.tuple(fc.nat(12), fc.option(fc.nat(3))), {
    maxLength: 80,
    size: 'max',
  });
  const property = fc.property(steps, (edits) => {
    const [map, plain] = [new KeyMap<number>(4), new Map<string, number>()];
    for (const [number, value] of edits) {
      const key = `key-${number}`;
      for (const each of [map, plain])
        void (value === null ? each.delete(key) : each.set(key, value));
      expect([map.size, map.get(key)]).toEqual([plain.size, plain.get(key)]);
    }
    expect(new Map(map.entries())).toEqual(plain);
    expect(new Map(Array.from(plain, () => map.next()))).toEqual(plain);
  });
  fc.assert(property, { seed: 1 });
});

it('walks each lasting key once while it grows', () => {
  const map = new KeyMap<number>(150);
  for (let key = 0; key < 100; key++) map.set(`old-${key}`, key);
  const seen: number[] = [];
  for (const [key, value] of map.entries()) {
    if (key.startsWith('old')) seen.push(value);
    if (seen.length > 1) continue;
    for (let added = 0; added < 200; added++) map.set(`new-${added}`, -1);
    map.delete('old-99');
  }
  expect(seen).toEqual(Array.from({ length: 99 }, (_, key) => key));
});
