import { expect, test } from 'vitest';
import { nextCallInWords, type BucketState } from './next-call';

const bucket = (
  name: string,
  balance: Partial<BucketState['balance']> = {},
  policy: Partial<BucketState['policy']> = {},
): BucketState => ({
  policy: { name, mode: 'enforce', ...policy },
  balance: { key: 'k', capacity: 5, remaining: 5, nextTokenInMs: 0, ...balance },
});
const EMPTY = { remaining: 0, nextTokenInMs: 5000 };
const BLOCKED = { capacity: 0, remaining: 0, nextTokenInMs: null };
const PER_INSTANCE = { remaining: null, nextTokenInMs: null };
const SHADOW = { mode: 'shadow' } as const;
const user = bucket('user');

test.each([
  ['now', user, [bucket('org')]],
  ['in 5 s', bucket('user', EMPTY), [bucket('org')]],
  ['now (not enforced)', bucket('user', EMPTY, SHADOW), []],
  ['now (not enforced)', bucket('user', BLOCKED, { mode: 'off' }), []],
  ['in 5 s, because of org', bucket('user', BLOCKED, SHADOW), [bucket('org', EMPTY)]],
  ['never, because of all', user, [bucket('org', EMPTY), bucket('all', BLOCKED)]],
  ['now', user, [bucket('org', BLOCKED, SHADOW)]],
  ['now, if org has tokens', user, [bucket('org', PER_INSTANCE)]],
  [
    'in 9 s, because of org',
    user,
    [{ ...bucket('org', PER_INSTANCE), pausedUntil: new Date(9000).toISOString() }],
  ],
  ['now, if a slot is free', bucket('user', {}, { maxConcurrent: 2 }), []],
])('the next call can pass %s', (expected, own, parents) => {
  expect(nextCallInWords(own, parents, 0).replace(/\s/g, ' ')).toBe(expected);
});
