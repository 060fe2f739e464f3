import fc from 'fast-check';
import { expect, it } from 'vitest';
import type { LimitTerms } from '.';
import { TestBucket } from './testing/test-bucket';

/** The textbook bucket in exact fractions: the level is a BigInt count of 1/perUs of a token. */
class ExactBucket {
  private readonly unit: bigint;
  private level: bigint;
  private atUs = 0;

  constructor(private readonly terms: LimitTerms) {
    this.unit = BigInt(terms.perMs) * 1000n;
    this.level = BigInt(terms.capacity) * this.unit;
  }

  add(tokens: number, atUs: number) {
    const elapsedUs = BigInt(Math.max(0, atUs - this.atUs));
    this.atUs = Math.max(this.atUs, atUs);
    const full = BigInt(this.terms.capacity) * this.unit;
    for (const amount of [elapsedUs * BigInt(this.terms.refill), BigInt(tokens) * this.unit]) {
      this.level = this.level + amount > full ? full : this.level + amount;
    }
  }

  take(cost: number, atUs: number) {
    this.add(0, atUs);
    if (this.level < BigInt(cost) * this.unit) return -1;
    this.add(-cost, atUs);
    return Number(this.level / this.unit);
  }
}

/** Spread over orders of magnitude, so that products pass 2^53 as often as not. */
const upTo = (digits: number) =>
  fc.integer({ min: 1, max: digits }).chain((size) => fc.integer({ min: 1, max: 10 ** size }));
const terms = fc.record({ capacity: upTo(12), refill: upTo(12), perMs: upTo(10) });
const portion = fc.double({ min: 0, max: 1, noNaN: true });
const options = { seed: 20, numRuns: 1500 };

it('decides as the exact-fraction model does', () => {
  const step = fc.record({
    gapUs: fc.oneof(upTo(12), fc.integer({ min: -1000, max: 3 })),
    share: portion,
    action: fc.constantFrom('take', 'take', 'take', 'charge', 'refund'),
  });
  fc.assert(
    fc.property(terms, fc.array(step, { maxLength: 30, size: 'max' }), (limit, steps) => {
      const [bucket, model] = [new TestBucket(limit), new ExactBucket(limit)];
      let atUs = 0;
      for (const { gapUs, share, action } of steps) {
        atUs += gapUs;
        const cost = Math.ceil(share * limit.capacity);
        if (action === 'take') expect(bucket.take(cost, atUs / 1000)).toBe(model.take(cost, atUs));
        else {
          bucket[action](cost, atUs / 1000);
          model.add(action === 'refund' ? cost : -cost, atUs);
        }
      }
    }),
    options,
  );
});

it('gives a retry time at which the call passes, and not a millisecond sooner', () => {
  fc.assert(
    fc.property(terms, upTo(9), portion, (limit, atMs, share) => {
      const bucket = new TestBucket(limit);
      const cost = Math.max(1, Math.ceil(share * limit.capacity));
      bucket.take(limit.capacity, 0);
      bucket.charge(Math.max(0, bucket.balance(atMs)), atMs);
      const retryAfterMs = bucket.retryAfterMs(cost, atMs)!;
      fc.pre(retryAfterMs < 1e12);
      expect(bucket.take(cost, atMs + retryAfterMs - 1)).toBe(-1);
      expect(bucket.take(cost, atMs + retryAfterMs)).toBeGreaterThanOrEqual(0);
    }),
    options,
  );
});

it('creates no tokens when the capacity goes down and up again, in any steps and at any pace', () => {
  const change = fc.record({ share: portion, gapMs: fc.oneof(fc.constant(0), upTo(7)) });
  fc.assert(
    fc.property(
      terms,
      portion,
      fc.array(change, { maxLength: 5 }),
      upTo(7),
      (limit, spent, changes, restMs) => {
        const [changed, untouched] = [new TestBucket(limit), new TestBucket(limit)];
        for (const bucket of [changed, untouched])
          bucket.take(Math.ceil(spent * limit.capacity), 0);
        let atMs = 0;
        for (const { share, gapMs } of changes) {
          changed.change(
            { ...limit, capacity: Math.floor(share * limit.capacity) },
            (atMs += gapMs),
          );
        }
        changed.change(limit, (atMs += restMs));
        expect(changed.balance(atMs)).toBeLessThanOrEqual(untouched.balance(atMs));
        expect(changed.balance(atMs)).toBeGreaterThanOrEqual(0);
      },
    ),
    options,
  );
});

it('is unchanged by the same limit in other words', () => {
  fc.assert(
    fc.property(terms, upTo(7), (limit, atMs) => {
      const [changed, untouched] = [new TestBucket(limit), new TestBucket(limit)];
      for (const bucket of [changed, untouched]) bucket.take(limit.capacity, 0);
      changed.change({ ...limit, refill: 3 * limit.refill, perMs: 3 * limit.perMs }, atMs);
      expect(changed.retryAfterMs(limit.capacity, atMs)).toBe(
        untouched.retryAfterMs(limit.capacity, atMs),
      );
    }),
    options,
  );
});
