import {
  MAX_ASKS_PER_BATCH,
  MAX_CALLS_PER_BATCH,
  MAX_FRAME_BYTES,
  MAX_KEY_LENGTH,
  MAX_LEASE_LIFETIME_US,
  MAX_ROWS_PER_REPORT,
  instanceMessageSchema,
  policySchema,
} from '@spillway/contracts';
import fc from 'fast-check';
import { once } from 'node:events';
import { pathToFileURL } from 'node:url';
import { Worker } from 'node:worker_threads';
import { describe, expect, it } from 'vitest';
import { CatalogState } from '../../policies';
import { OverrideTree } from '../../policies/catalog/override-tree';
import { EntryUpdater, newPass } from '../ledger/entry-updater';
import { KeyLimits } from '../ledger/key-limits';
import { helloOf } from '../testing/wire-client';
import { readMessage } from './read-message';
import { ConnectionRefused } from './connection-refused';

const RUNS = { seed: 8, numRuns: 1500 };
const row = {
  key: 'k',
  capacity: 5,
  lowest: 1,
  admitted: 2,
  rejected: { exhausted: 1 },
  waits: [1],
};
const VALID = [
  helloOf({ api: { capacity: 5, refill: 1, plans: { pro: { capacity: 9 } }, costs: { big: 2 } } }),
  { type: 'applied', version: 1 },
  { type: 'ping', clockMs: 1 },
  {
    type: 'ask',
    seq: 1,
    asks: [{ policy: 'api', key: 'k', calls: [1, 2], want: 3, escrow: true }],
  },
  {
    type: 'report',
    seq: 1,
    clockMs: 1,
    frames: [{ policy: 'api', atMs: 0, keys: [row], roundTrips: [1] }],
  },
];

function read(frame: Buffer) {
  try {
    return readMessage(frame);
  } catch (error) {
    if (error instanceof ConnectionRefused) return undefined;
    throw error;
  }
}
const frameOf = (message: unknown) => Buffer.from(JSON.stringify(message));

/** Every place in a value where another could be put. */
function placesIn(value: any): [holder: any, name: string][] {
  if (typeof value !== 'object' || value === null) return [];
  return Object.keys(value).flatMap((name) => [
    [value, name] as [any, string],
    ...placesIn(value[name]),
  ]);
}

describe('a frame', () => {
  it('is read or refused, whichever of its bytes are changed or cut off', () => {
    const damage = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { maxLength: 3 });
    fc.assert(
      fc.property(fc.constantFrom(...VALID), damage, fc.nat(2), (message, changes, cut) => {
        const frame = frameOf(message);
        for (const [at, byte] of changes) frame[at % frame.length] = byte;
        const result = read(frame.subarray(0, frame.length - cut));
        if (changes.length + cut === 0) expect(result).toMatchObject(message);
        else if (result) expect(instanceMessageSchema.safeParse(result).error).toBeUndefined();
      }),
      RUNS,
    );
  });

  it('is refused exactly when the protocol says so, whatever is put in any field', () => {
    const odd = fc.constantFrom(
      undefined,
      -1,
      0.5,
      2 ** 53,
      '',
      '__proto__',
      'x'.repeat(600),
      [],
      {},
    );
    fc.assert(
      fc.property(
        fc.constantFrom(...VALID),
        fc.nat(),
        fc.oneof(odd, fc.jsonValue()),
        (valid, place, value) => {
          const message: any = structuredClone(valid);
          const places = placesIn(message);
          const [holder, name] = places[place % places.length]!;
          holder[name] = value;
          const frame = frameOf(message);
          const isValid = instanceMessageSchema.safeParse(JSON.parse(String(frame))).success;
          expect(read(frame) !== undefined).toBe(isValid);
        },
      ),
      RUNS,
    );
  });

  it('may be as large as the limits say, and no larger', () => {
    const key = '{"\0'.repeat(MAX_KEY_LENGTH).slice(0, MAX_KEY_LENGTH);
    const batch = (asks: number, calls: number) =>
      frameOf({
        type: 'ask',
        seq: 1,
        asks: Array(asks).fill({ policy: 'p', key, calls: Array(calls).fill(1) }),
      });
    const report = (...sizes: number[]) =>
      frameOf({
        type: 'report',
        seq: 1,
        clockMs: 0,
        frames: sizes.map((size) => ({
          policy: 'p',
          atMs: 0,
          keys: Array(size).fill({ ...row, key }),
        })),
      });
    expect(read(batch(MAX_ASKS_PER_BATCH, MAX_CALLS_PER_BATCH / MAX_ASKS_PER_BATCH))).toBeDefined();
    expect(read(batch(MAX_ASKS_PER_BATCH + 1, 0))).toBeUndefined();
    expect(read(batch(2, MAX_CALLS_PER_BATCH / 2 + 1))).toBeUndefined();
    const run = (keys: number, calls: number[]) =>
      frameOf({
        type: 'ask',
        seq: 1,
        asks: [{ policy: 'p', key, calls, moreKeys: Array(keys - 1).fill(key) }],
      });
    expect(read(run(MAX_ASKS_PER_BATCH, [1]))).toBeDefined();
    expect(read(run(MAX_ASKS_PER_BATCH + 1, [1]))).toBeUndefined();
    expect(read(run(MAX_ASKS_PER_BATCH, Array(11).fill(1)))).toBeUndefined();
    expect(read(report(MAX_ROWS_PER_REPORT))).toBeDefined();
    expect(read(report(MAX_ROWS_PER_REPORT, 1))).toBeUndefined();
  });

  it('of the largest size and the worst shapes is refused within a capped heap', async () => {
    const script = `
      const { parentPort, workerData: { module, size } } = require('node:worker_threads');
      const fill = (head, item, tail) => head + item.repeat((size - 100) / item.length) + tail;
      const shapes = [
        () => fill('{"type":"ask","seq":1,"asks":[', '{},', '{}]}'),
        () => fill('{"type":"ask","seq":1,"asks":[{"policy":"p","key":"k","calls":[', '-1,', '1]}]}'),
        () => fill('{"type":"report","seq":1,"clockMs":0,"frames":[', '0,', '0]}'),
        () => fill('{"type":"hello","protocol":1,"policies":[', '"",', '0]}'),
        () => fill('{"type":"ask","seq":1,"asks":[{"policy":"p","key":"', 'k', '"}]}'),
        () => fill('', '[', ''),
      ];
      import('tsx/esm/api')
        .then(({ register }) => (register(), import(module)))
        .then(({ readMessage }) => parentPort.postMessage(shapes.map((shape) => {
          try { readMessage(Buffer.from(shape())); } catch (error) { return error.kind; }
        })));`;
    const worker = new Worker(script, {
      eval: true,
      workerData: {
        module: pathToFileURL(`${import.meta.dirname}/read-message.ts`).href,
        size: MAX_FRAME_BYTES,
      },
      resourceLimits: { maxOldGenerationSizeMb: 96 },
    });
    expect(await once(worker, 'message')).toEqual([Array(6).fill('badMessage')]);
    await worker.terminate();
  });
});

it('leaves a ledger entry sound, whatever valid asks it is sent', () => {
  const whole = fc.oneof(
    fc.nat(20),
    fc.constantFrom(1e12, 2 ** 52, Number.MAX_SAFE_INTEGER),
    fc.maxSafeNat(),
  );
  const numbers = [
    'spent',
    'spentAgoUs',
    'keep',
    'want',
    'unit',
    'horizonUs',
    'extra',
    'refund',
    'refundUntilUs',
    'outageSpent',
    'outageUs',
  ];
  const ask = fc.record(
    {
      ...Object.fromEntries(numbers.map((name) => [name, whole])),
      calls: fc.array(whole, { maxLength: 3 }),
      lifetimeUs: fc.nat(MAX_LEASE_LIFETIME_US),
      plan: fc.constantFrom('pro', 'constructor'),
      escrow: fc.boolean(),
      inLine: fc.boolean(),
      flooded: fc.boolean(),
    },
    { requiredKeys: [] },
  );
  const terms = fc.constantFrom(
    { capacity: 10, refill: 7, per: '3s' },
    { capacity: 1e12, refill: 1e12, per: '1ms' },
    { capacity: 10, refill: 0 },
    { capacity: 10, resets: 'month' },
  );
  const steps = fc.array(fc.tuple(ask, fc.constantFrom('a', 'b'), fc.nat(5e6)), { maxLength: 8 });
  fc.assert(
    fc.property(terms, steps, fc.boolean(), (fields, asks, hasAllowances) => {
      const policy = policySchema.parse({ name: 'p', ...fields, plans: { pro: { capacity: 3 } } });
      const stamps = { version: 1, updatedAt: '', changedVersion: 1, changedAtMs: 0 };
      const state = new CatalogState(
        1,
        new Map([['p', { policy, overrides: new OverrideTree<any>(), ...stamps }]]),
      );
      const updater = new EntryUpdater(new KeyLimits({ state } as never, { epochOffsetUs: 0 }), {
        covers: () => hasAllowances,
        formerLimits: { statesOf: () => [] } as never,
      });
      let entry = {};
      let nowUs = 1.9e15;
      asks.forEach(([fields, holder, gapUs], seq) => {
        const pass = newPass((nowUs += gapUs));
        const answer = updater.answer(
          entry,
          updater.limits.ofPolicy('p')!,
          { policy: 'p', key: 'k', ...fields },
          holder,
          seq,
          pass,
        );
        // NaN and Infinity are stored as null.
        const stored = JSON.stringify([entry, answer]);
        expect(stored.replaceAll('"resets":null', '')).not.toContain('null');
        entry = JSON.parse(stored)[0];
      });
    }),
    RUNS,
  );
});
