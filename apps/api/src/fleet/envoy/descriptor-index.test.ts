import { descriptorOf } from '@spillway/testbed';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { DescriptorIndex } from './descriptor-index';

const indexOf = (...patterns: string[]) =>
  new DescriptorIndex(
    patterns.map((name) => ({ name, envoy: { domain: 'edge', ...descriptorOf(name) } }) as never),
  );
const PATTERNS = [
  'ip',
  'ip=10.*',
  'ip=10.1.*',
  'ip=10.1.1.1',
  'to=shop user',
  'to user=ada',
  'to user',
  'to=shop',
];

it.each([
  ['ip=9.9.9.9', 'ip', '9.9.9.9'],
  ['ip=10.2.0.0', 'ip=10.*', '10.2.0.0'],
  ['ip=10.1.0.0', 'ip=10.1.*', '10.1.0.0'],
  ['ip=10.1.1.1', 'ip=10.1.1.1', 'all'],
  ['ip=', 'ip', '(empty)'],
  ['to=shop user=ada', 'to=shop user', 'ada'],
  ['to=blog user=ada', 'to user=ada', 'blog'],
  ['to=blog user=bob', 'to user', 'blog|bob'],
  ['to=blog', undefined, undefined],
  ['user=ada to=shop', undefined, undefined],
  ['ip=1 user=ada', undefined, undefined],
  ['IP=1', undefined, undefined],
])('matches %s to %s, with the key %s, in any order of policies', (descriptor, name, key) => {
  for (const index of [indexOf(...PATTERNS), indexOf(...PATTERNS.toReversed())]) {
    const match = index.find('edge', descriptorOf(descriptor).entries);
    expect([match?.policy.name, match?.key]).toEqual([name, key]);
    expect(index.find('other', descriptorOf(descriptor).entries)).toBeUndefined();
  }
});

it('gives different values different keys', () => {
  const index = indexOf('a b');
  const values = new Map<string, string>();
  const value = fc.string({ unit: fc.constantFrom('x', '|', '\\'), maxLength: 3 });
  for (const [a, b] of fc.sample(fc.tuple(value, value), { seed: 1, numRuns: 2000 })) {
    const { key } = index.find('edge', descriptorOf(`a=${a} b=${b}`).entries)!;
    expect(values.get(key) ?? `${a} ${b}`).toBe(`${a} ${b}`);
    values.set(key, `${a} ${b}`);
  }
});
