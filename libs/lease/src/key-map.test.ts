import { expect, it } from 'vitest';
import { KeyMap } from './key-map';

it('keeps its entries as it splits and joins, and walks round all of them', () => {
  const map = new KeyMap<number>();
  const walk = () => new Set(Array.from({ length: map.size }, () => map.next()[1]));
  for (let at = 0; at < 20_000; at++) for (const value of [-1, at]) map.set(`key-${at}`, value);
  expect([map.whole, map.size, map.get('key-7'), walk().size]).toEqual([
    undefined,
    20_000,
    7,
    20_000,
  ]);
  for (let at = 3; at < 20_000; at++) map.delete(`key-${at}`);
  map.delete('absent');
  expect([map.whole?.size, map.get('key-7'), walk()]).toEqual([3, undefined, new Set([0, 1, 2])]);
});

it('walks each lasting key once while the map splits', () => {
  const map = new KeyMap<number>();
  for (let key = 0; key < 100; key++) map.set(`old-${key}`, key);
  const seen: number[] = [];
  for (const [key, value] of map.entries()) {
    if (key.startsWith('old')) seen.push(value);
    if (seen.length > 1) continue;
    for (let added = 0; added < 20_000; added++) map.set(`new-${added}`, -1);
    map.delete('old-99');
  }
  expect(seen).toEqual(Array.from({ length: 99 }, (_, key) => key));
});
