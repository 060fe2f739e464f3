import { durationMs, type LimitEffect, type LimitSchedule } from '@spillway/contracts';
import { createLimiter, type Limiter } from '@spillway/sdk';
import { startServer } from '@spillway/testbed';
import fc from 'fast-check';
import { expect, it, onTestFinished } from 'vitest';

const HOUR_MS = 3_600_000;
const KEYS = ['a', 'eu:de:a'];
const PREFIXES = ['eu:', 'eu:de:'];
const PLANS = ['free', 'pro'];

/** One caller for each subject that an effect can have. No override is ever given to a key with "~". */
const CALLERS = [
  ...KEYS.map((name) => ({ subject: 'key', name, key: name, plan: undefined })),
  ...PREFIXES.map((name) => ({ subject: 'prefix', name, key: `${name}~`, plan: undefined })),
  ...PLANS.map((name) => ({ subject: 'plan', name, key: `~${name}`, plan: name })),
  { subject: 'policy', name: '', key: '~', plan: undefined },
];
type Caller = (typeof CALLERS)[number];

// Every such limit fills in a whole number of milliseconds.
const someOf = (fields: Record<string, fc.Arbitrary<unknown>>) =>
  fc.record(fields, { requiredKeys: [], noNullPrototype: true });
const limit = someOf({
  capacity: fc.constantFrom(0, 10, 20, 30, 70),
  refill: fc.constantFrom(1, 2, 5),
  per: fc.constantFrom('1s', '1m', '1h'),
});
const end = fc.constantFrom(undefined, '1h', '2h', '3h');
const key = fc.constantFrom(...KEYS);
const override = fc
  .tuple(
    fc.oneof(
      fc.record({ key }),
      fc.record({ key: fc.constantFrom(...PREFIXES), match: fc.constant('prefix') }),
    ),
    fc.oneof(
      { weight: 3, arbitrary: limit },
      fc.record({ plan: fc.constantFrom(...PLANS) }),
      fc.constant({ note: 'A note' }),
    ),
    end,
  )
  .map(([target, fields, expiresIn]) => ({ ...target, ...fields, expiresIn }));

interface Past {
  ids: string[];
  auditIds: number[];
}
type Call = (path: string, past: Past) => [method: string, url: string, body?: object];

const pick = <Item>(items: Item[], index: number) => items[index % items.length];
const call = <Value>(name: string, value: fc.Arbitrary<Value>, make: (value: Value) => Call) =>
  value.map((chosen) => ({ name, chosen, make: make(chosen) }));
const calls = fc.oneof(
  {
    weight: 3,
    arbitrary: call('set', override, (body) => (path) => ['POST', `${path}/overrides?`, body]),
  },
  {
    weight: 2,
    arbitrary: call(
      'edit',
      fc.array(override, { minLength: 1, maxLength: 2 }),
      (edit) => (path) => ['POST', `${path}/overrides/bulk?`, { edit }],
    ),
  },
  call(
    'edit by id',
    fc.tuple(fc.nat(), limit, end),
    ([index, fields, expiresIn]) =>
      (path, { ids }) => [
        'POST',
        `${path}/overrides/bulk?`,
        { edit: [{ id: pick(ids, index), ...fields, expiresIn }] },
      ],
  ),
  call('delete', fc.nat(), (index) => (path, { ids }) => [
    'DELETE',
    `${path}/overrides/${pick(ids, index)}?`,
  ]),
  call('block', fc.record({ key, expiresIn: end }), (body) => (path) => [
    'POST',
    `${path}/keys/block?`,
    body,
  ]),
  call('unblock', fc.record({ key }), (body) => (path) => ['POST', `${path}/keys/unblock?`, body]),
  call('policy', fc.tuple(limit, fc.boolean()), ([fields, keepRates]) => (path) => [
    'PATCH',
    `${path}?keepRates=${keepRates}&`,
    fields,
  ]),
  call(
    'plan',
    fc.tuple(fc.constantFrom(...PLANS), fc.option(limit)),
    ([plan, fields]) =>
      (path) => ['PATCH', `${path}?`, { plans: { [plan]: fields } }],
  ),
  call('mode', fc.constantFrom('enforce', 'enforce', 'shadow', 'off'), (mode) => (path) => [
    'PATCH',
    `${path}?`,
    { mode },
  ]),
  call('import', fc.tuple(key, fc.nat(3), fc.boolean()), ([key, tens, prune]) => (path) => [
    'POST',
    `${path}/overrides/import?prune=${prune}&`,
    `key,capacity\n${key},${tens * 10}` as never,
  ]),
  call('rollback', fc.nat(), (index) => (_, { auditIds }) => [
    'POST',
    `/audit/${pick(auditIds, index)}/rollback?force=true&`,
  ]),
);

/** What a caller can tell of its limit: the burst, how long that takes to refill, and whether it binds. */
function enforced(limiter: Limiter, policy: string, { key, plan }: Caller) {
  const decision = limiter.takeNow(policy, key, { plan, cost: 71 })!;
  if (decision.allowed) return 'not enforced';
  return decision.limit === 0 ? 'blocked' : `${decision.limit} in ${decision.timing().windowMs} ms`;
}

function previewed({ mode, phases }: LimitSchedule, epochMs: number) {
  const { capacity, refill, per } = phases.find(
    ({ until }) => !until || Date.parse(until) > epochMs,
  )!.limit;
  if (mode !== 'enforce') return 'not enforced';
  return capacity === 0 ? 'blocked' : `${capacity} in ${(capacity * durationMs(per)) / refill} ms`;
}

const isAbout = (caller: Caller) => (effect: LimitEffect) =>
  effect.subject === caller.subject && (caller.subject === 'policy' || effect.name === caller.name);
const alsoReaches = (caller: Caller) => (effect: LimitEffect) =>
  effect.subject === 'policy' ||
  (effect.subject === 'prefix' && caller.key.startsWith(effect.name));

it(
  'enforces in a real SDK what each dry run showed, now and as overrides end',
  { timeout: 120_000 },
  async () => {
    const server = await startServer();
    onTestFinished(async () => void (await server.stop()));
    const { api } = server;
    const token = await api.createToken('sdk');
    const seen = new Set<string>();
    let made = 0;

    const property = fc.asyncProperty(
      fc.array(calls, { minLength: 8, maxLength: 14 }),
      async (steps) => {
        const name = `previewed-${++made}`;
        const path = `/policies/${name}`;
        let skippedMs = 0;
        const plans = { free: { capacity: 10 }, pro: { capacity: 60, refill: 5 } };
        const limiter = createLimiter({
          url: server.url,
          token,
          readyTimeout: '1m',
          logger: { info() {}, warn() {}, error() {} },
          now: () => performance.now() + skippedMs,
          policies: { [name]: { capacity: 40, refill: 2, per: '1m', scope: 'instance', plans } },
        });
        const measure = () => CALLERS.map((caller) => enforced(limiter, name, caller));
        try {
          await limiter.ready();
          const past: Past = { ids: [], auditIds: [] };
          let effects: LimitEffect[] = [];
          for (const step of steps) {
            past.ids = (await api.get(`${path}/overrides`)).items.map(({ id }: any) => id);
            const [method, url, body] = step.make(path, past);
            const dry = await api.request(method, `${url}dryRun=true`, { body });
            expect(dry.status).toBeLessThan(500);
            if (dry.status >= 400) continue;
            const before = measure();
            const headers = dry.body.fingerprint && { 'if-match': dry.body.fingerprint };
            const saved = await api.request(method, `${url}waitMs=30000`, { body, headers });
            expect(saved.status).toBeLessThan(300);
            if (!saved.body.change.changed) continue;
            past.auditIds.push(saved.body.change.auditId);
            seen.add(step.name);

            ({ effects } = dry.body.change);
            const after = measure();
            for (const [index, caller] of CALLERS.entries()) {
              const sidesOf = (effect: LimitEffect) =>
                [effect.before!, effect.after!].map((side) => previewed(side, Date.now()));
              const effect = effects.find(isAbout(caller));
              if (effect) {
                expect([before[index], after[index]]).toEqual(sidesOf(effect));
                if (
                  effect.masks.length > 0 &&
                  step.name !== 'unblock' &&
                  effect.before!.mode === effect.after!.mode
                )
                  expect([before[index], 'blocked']).toContain(after[index]);
                for (const mask of effect.masks) seen.add(mask);
              } else if (
                before[index] !== after[index] &&
                effects[0]?.before!.mode === effects[0]?.after!.mode
              ) {
                // Nothing changes unannounced: but for a new mode, it has the limit of a wider subject that is listed.
                expect(
                  effects.filter(alsoReaches(caller)).map((wider) => sidesOf(wider)[1]),
                ).toContain(after[index]);
              }
            }
          }
          // With no pause between, so that the server cannot set the limiter's calendar right.
          for (skippedMs = HOUR_MS / 2; skippedMs < 4 * HOUR_MS; skippedMs += HOUR_MS) {
            for (const caller of CALLERS) {
              const schedule = effects.find(isAbout(caller))?.after;
              if (!schedule) continue;
              expect(enforced(limiter, name, caller)).toBe(
                previewed(schedule, Date.now() + skippedMs),
              );
              if (schedule.phases.length > 2) seen.add('three phases');
            }
          }
        } finally {
          await limiter.close();
        }
      },
    );
    await fc.assert(property, { seed: 12, numRuns: 25, endOnFailure: true });
    // The runs must have met every kind of call and of mask.
    expect([...seen].sort()).toEqual([
      'block',
      'delete',
      'edit',
      'edit by id',
      'import',
      'mode',
      'off',
      'plan',
      'policy',
      'rollback',
      'set',
      'shadow',
      'temporary',
      'three phases',
      'unblock',
    ]);
  },
);
