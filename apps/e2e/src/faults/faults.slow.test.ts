import { canRun, until, type Program } from '@spillway/testbed';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { admitted, overshoot } from '../fleet/testing/measure';
import type { Call } from '../fleet/testing/service';
import { FAULTS, type Fault } from './testing/faults';
import { LOAD, POLICIES, TUNED_CAPACITY, operate } from './testing/load';
import { Rig, SERVICES, type Topology } from './testing/rig';

const IS_LONG = process.env.SPILLWAY_FAULTS === 'long';
/** The long form's faults outlast the heartbeats and a server's claim on the ledger. */
const HOLD_MS = IS_LONG ? 12_000 : 1500;
const SOAK_MS = 10 * 60_000;
const PATIENTLY = { timeout: 60_000, interval: 200 };

const TOPOLOGIES: [Topology, Program[]][] = [
  ['replicas', ['postgres', 'redis']],
  ['replicas on a Cluster', ['postgres', 'redis']],
  ['one server', ['postgres']],
  ['one embedded server', []],
];

async function endure(rig: Rig, fault: Fault, holdMs: number) {
  const key = crypto.randomUUID();
  const month = new Date().getUTCMonth();
  const stop = new AbortController();
  const operating = operate(rig.servers, key, stop.signal);
  let calls: Call[];
  try {
    await rig.startLoad(key);
    await sleep(500);
    await fault.run(rig, holdMs);
    await untilGranting(rig);
    await sleep(500);
  } finally {
    stop.abort();
    calls = await rig.stopLoad();
  }
  const of = (policy: string) => calls.filter((call) => call.policy === policy);
  const hasMonthTurned = new Date().getUTCMonth() !== month;
  expectBounds(of, fault.forgets?.(rig), hasMonthTurned);
  // Services kept answering: every call was decided, and the customer inside the limit always passed.
  expect(of('roomy').length).toBeGreaterThan(0);
  expect(of('roomy').filter(({ allowed }) => !allowed)).toEqual([]);
  await expectChangesEverywhere(rig, key, await operating);
  await expectCountedOnce(rig, key, of);
  if (!hasMonthTurned) await expectChargedWhatWasAdmitted(rig, key, of);
}

/** A policy that denies in an outage admits a new key only by the ledger's word. */
function untilGranting({ services }: Rig) {
  return Promise.all(
    services.map((service) =>
      service.child.until(
        'grants',
        async () => (await service.burst('strict', crypto.randomUUID()))[0]!.allowed,
      ),
    ),
  );
}

function expectBounds(
  of: (policy: string) => Call[],
  forgotten: string | undefined,
  hasMonthTurned: boolean,
) {
  const { strict, shared, quota } = POLICIES;
  const forgottenTokens =
    { 'a second': strict.refill, everything: strict.capacity }[forgotten!] ?? 0;
  expect(overshoot(of('strict'), strict)).toBeLessThanOrEqual(forgottenTokens);
  const quotas = 1 + Number(hasMonthTurned);
  // A lease that lapses in silence is given back, though its instance may have spent it.
  const lapsed = (SERVICES * quota.capacity) / 20;
  expect(admitted(of('quota')).length).toBeLessThanOrEqual(quotas * quota.capacity + lapsed);
  // The ledger's bucket; the parts that instances measured, which add up to 1; and 1/N for each
  // instance that measured less, which all but one may have. Rounding gives each a call more.
  const buckets = 1 + 1 + (SERVICES - 1) / SERVICES;
  const inOutage = { capacity: buckets * shared.capacity, refill: buckets * shared.refill };
  expect(overshoot(of('shared'), inOutage)).toBeLessThanOrEqual(SERVICES + forgottenTokens);
}

async function expectChangesEverywhere(
  { servers, services }: Rig,
  label: string,
  acknowledged: string[],
) {
  expect(acknowledged).not.toEqual([]);
  for (const { api } of servers) {
    const { items } = await until('the overrides', () =>
      api.get(`/policies/tuned/overrides?search=${label}&limit=1000`),
    );
    expect(items.map(({ key }: { key: string }) => key)).toEqual(
      expect.arrayContaining(acknowledged),
    );
    await expect
      .poll(() => api.get('/policies/tuned/rollout'), PATIENTLY)
      .toMatchObject({ applied: services.length, total: services.length, lost: [] });
  }
  for (const service of services) {
    expect(await service.burst('tuned', acknowledged.at(-1)!)).toMatchObject([
      { limit: TUNED_CAPACITY },
    ]);
  }
}

async function expectCountedOnce({ servers }: Rig, key: string, of: (policy: string) => Call[]) {
  for (const [turn, policy] of Object.keys(LOAD).entries()) {
    const { api } = servers[turn % servers.length]!;
    const passed = admitted(of(policy)).length;
    await expect
      .poll(
        async () => (await api.get(`/policies/${policy}/usage?window=1h&key=${key}`)).totals,
        PATIENTLY,
      )
      .toMatchObject({ admitted: passed, rejected: of(policy).length - passed });
  }
}

async function expectChargedWhatWasAdmitted(
  { servers }: Rig,
  key: string,
  of: (policy: string) => Call[],
) {
  for (const policy of ['quota', 'metered'] as const) {
    const remaining = Math.max(0, POLICIES[policy].capacity - admitted(of(policy)).length);
    await expect
      .poll(() => servers.at(-1)!.api.get(`/policies/${policy}/balance?key=${key}`), PATIENTLY)
      .toMatchObject({ policy, remaining });
  }
}

for (const [topology, programs] of TOPOLOGIES.slice(0, IS_LONG ? undefined : 1)) {
  describe.runIf(canRun(`Faults of ${topology}`, ...programs))(topology, () => {
    const rig = new Rig();
    const faults = FAULTS.filter(({ needs }) => !needs || programs.includes(needs));
    beforeAll(() => rig.start(topology));
    afterAll(() => rig.stop());

    for (const fault of faults) it(fault.name, () => endure(rig, fault, HOLD_MS), 240_000);

    if (!IS_LONG || topology !== 'replicas') return;
    it('a soak of faults in random order', { timeout: 2 * SOAK_MS }, async () => {
      for (const endMs = performance.now() + SOAK_MS; performance.now() < endMs;) {
        const fault = faults[Math.floor(Math.random() * faults.length)]!;
        const holdMs = Math.round(Math.random() * HOLD_MS);
        await endure(rig, fault, holdMs).catch((cause) => {
          throw new Error(`${fault.name}, for ${holdMs} ms`, { cause });
        });
      }
    });
  });
}
