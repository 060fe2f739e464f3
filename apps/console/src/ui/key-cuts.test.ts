import { expect, test } from 'vitest';
import { cutsOf } from './key-cuts';

const keptOf = (keys: string[]) => keys.map((key) => key.slice(cutsOf(keys).get(key)));

test.each([
  [
    'the end',
    ['tenant:europe-west:user-00017', 'tenant:europe-west:user-00018'],
    ['user-00017', 'user-00018'],
  ],
  [
    'the middle',
    ['https://example.com/a/v1/orders/export', 'https://example.com/b/v1/orders/export'],
    ['com/a/v1/orders/export', 'com/b/v1/orders/export'],
  ],
  [
    'nearly the start',
    ['tenant-1:europe-west:user', 'tenant-2:europe-west:user'],
    ['tenant-1:europe-west:user', 'tenant-2:europe-west:user'],
  ],
])('keys that differ at %s keep that part', (_, keys, kept) => {
  expect(keptOf(keys)).toEqual(kept);
});

test('a key alone keeps its end, with no character halved and no space at an edge', () => {
  expect(keptOf(['tenant:europe-west:user-00017'])).toEqual(['user-00017']);
  expect(keptOf(['tenant:europe-west:🙂123456789'])).toEqual(['🙂123456789']);
  expect(keptOf(['Acme Holdings Limited 123456789'])).toEqual(['d 123456789']);
});
