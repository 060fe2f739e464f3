import type { PolicyDeclaration } from '@spillway/contracts';
import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { PendingDecision, type CallOptions } from '..';
import { testEngine } from '../testing/test-engine';

beforeEach(() => void vi.useFakeTimers({ now: 0 }));
afterEach(() => void vi.useRealTimers());

function waitingEngine(
  fields: Partial<PolicyDeclaration>,
  others: Record<string, PolicyDeclaration> = {},
) {
  const clock = { calendar: { epochOffsetUs: 0 }, nowUs: () => Date.now() * 1000 };
  const { engine } = testEngine(
    { llm: { capacity: 3, refill: 100, whenEmpty: 'wait', maxWait: '1m', ...fields }, ...others },
    { clock: { ...clock, followWallClock() {} }, timers: globalThis },
  );
  /** A call that runs for a second. */
  async function run(options?: CallOptions) {
    const taken = engine.take(engine.policies.find('llm')!, 'k', options);
    const decision = taken instanceof PendingDecision ? await taken.decision : taken;
    setTimeout(() => decision.release(), 1000);
    return decision.reason;
  }
  async function counts() {
    await vi.advanceTimersByTimeAsync(20_000);
    const { waited, notForTokens } = engine.policies.find('llm')!.meter.totals();
    return { waited, notForTokens };
  }
  return { engine, run, counts };
}

it('counts a wait for tokens as one, though the policy has slots too', async () => {
  const { run, counts } = waitingEngine({ refill: 1, maxConcurrent: 10 });
  for (let call = 0; call < 8; call++) void run();
  expect(await counts()).toEqual({ waited: 5 });
});

it('names slots as the cause for the whole queue, also where it wants more than the capacity', async () => {
  const { run, counts } = waitingEngine({ maxConcurrent: 1, maxQueue: 7 });
  const reasons = [run(), run({ maxWait: 0 }), run(), run({ maxWait: 0 }), run({ maxWait: 2500 })];
  for (let call = 0; call < 6; call++) reasons.push(run());
  expect(await counts()).toEqual({
    waited: 7,
    notForTokens: {
      'waited concurrency': 7,
      'queue-full concurrency': 1,
      'deadline concurrency': 1,
    },
  });
  expect((await Promise.all(reasons)).filter((reason) => reason !== 'ok')).toEqual([
    'concurrency',
    'deadline',
    'queue-full',
  ]);
});

it('names a pause for the calls that spent most of their wait in it', async () => {
  const { engine, run, counts } = waitingEngine({ refill: 1 });
  engine.pause('llm', 'k', 2500);
  // Three pass as it ends, and then one each second.
  for (let call = 0; call < 8; call++) void run();
  expect(await counts()).toEqual({ waited: 8, notForTokens: { 'waited paused': 5 } });
});

it('says why shadow mode would have refused', async () => {
  const { engine, run, counts } = waitingEngine({ mode: 'shadow', maxConcurrent: 1 });
  await Promise.all([run(), run()]);
  engine.pause('llm', 'k', 1000);
  await run();
  expect((await counts()).notForTokens).toEqual({ 'shadow concurrency': 1, 'shadow paused': 1 });
});

it.each(['a pause', 'a slot'])(
  'counts a wait under the limit that caused most of it, after %s',
  async (first) => {
    const tokens = { capacity: 1000, refill: 200, whenEmpty: 'wait', maxWait: '1m' } as const;
    const { engine, run, counts } = waitingEngine({ maxConcurrent: 1 }, { tokens });
    const [llm, ofTokens] = ['llm', 'tokens'].map((name) => engine.policies.find(name)!);
    if (first === 'a pause') engine.pause('llm', 'k', 1000);
    else await run();
    const requests = [
      { policy: llm!, key: 'k' },
      { policy: ofTokens!, key: 'k', options: { cost: 1000 } },
    ];
    const calls = [1, 2, 3].map(() => engine.takeAll(requests) as PendingDecision);
    for (const { decision } of calls) void decision.then((admitted) => admitted.release());
    engine.take(ofTokens!, 'k', { cost: 1000 });
    expect(await counts()).toEqual({});
    expect(ofTokens!.meter.totals()).toMatchObject({ admitted: 4, waited: 3, waitedMs: 30_000 });
  },
);
