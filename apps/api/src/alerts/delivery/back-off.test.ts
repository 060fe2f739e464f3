import { expect, it } from 'vitest';
import { progressAfter } from './back-off';

const failure = { result: 'retry', detail: 'HTTP 500' } as const;

it('tries ever more seldom, and gives up after a day', () => {
  const attemptsAtSeconds = [];
  for (let nowMs: number | undefined = 0; nowMs !== undefined;) {
    const delivery = { earlierAttempts: attemptsAtSeconds.push(nowMs / 1000) - 1, createdAtMs: 0 };
    nowMs = progressAfter(failure, delivery, nowMs, 0).nextAttemptAt?.getTime();
  }
  expect(attemptsAtSeconds.slice(0, 10)).toEqual([0, 2, 8, 26, 80, 242, 728, 2186, 3986, 5786]);
  expect(attemptsAtSeconds.at(-2)).toBeLessThan(86_400);
  expect(attemptsAtSeconds.at(-1)).toBeGreaterThanOrEqual(86_400);
});
