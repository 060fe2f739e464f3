import fc from 'fast-check';
import { afterAll, beforeAll, expect, it, onTestFinished, vi } from 'vitest';
import { describeOnEachDatabase, useTestApi, type TestApi } from '../testing';
import { DeliveryWorker } from './delivery/delivery-worker';
import { Listener, type ListenerType } from './testing/listener';
import { startAnswering } from './testing/receivers';
import { rejecting, skip, startScenario } from './testing/scenario';

beforeAll(() => void vi.useFakeTimers({ toFake: ['Date'], shouldAdvanceTime: true }));
afterAll(() => void vi.useRealTimers());

const KEYS = ['key-a', 'key-b', 'key-c', 'key-d'];
const TYPES: ListenerType[] = ['webhook', 'pagerduty', 'alertmanager'];
const SEVERITIES = ['info', 'warning', 'critical'];
const STEPS = 60;
const CHECK_EVERY = 15;

/** One rule, a channel of each type, and all that operators, traffic and receivers may do to them. */
async function startWorld(api: TestApi) {
  const { policy, report, evaluate } = await startScenario(api);
  const hot = new Set<string>();
  const silences = new Map<string, string>();
  const everSilenced = new Set<string>();
  const namedInSilence: string[] = [];
  const listeners: Listener[] = [];
  const { url } = await startAnswering((request) => {
    namedInSilence.push(...[...silences.keys()].filter((key) => request.body.includes(key)));
    const status = listeners[parseInt(request.path.slice(1))]!.answer(request);
    return { status, headers: status === 429 ? { 'retry-after': '1800' } : undefined };
  });

  function newAddress(type: ListenerType) {
    const listener = new Listener(type);
    const number = String(listeners.push(listener) - 1);
    const key = type === 'pagerduty' && { routingKey: number.padStart(32, '0') };
    return { listener, fields: { url: `${url}/${number}`, ...key } };
  }
  async function newChannel(type: ListenerType) {
    const { listener, fields } = newAddress(type);
    const { id } = await api.post('/channels', { name: `${policy} ${type}`, type, ...fields });
    return { id: id as string, listener, follows: true };
  }
  const channels = await Promise.all(TYPES.map(newChannel));
  const rule = { name: policy, severity: 'warning', enabled: true };
  const ruleInput = () => ({
    ...rule,
    ...{
      policy,
      kind: 'rejections',
      threshold: 1,
      window: '15s',
      clearAfter: '1s',
      groupEvery: '15s',
    },
    channelIds: channels.filter(({ follows }) => follows).map(({ id }) => id),
  });
  let ruleId = (await api.post('/alert-rules', ruleInput())).id;
  onTestFinished(async () => void (await api.delete(`/alert-rules/${ruleId}`)));
  const saveRule = (change = {}) => {
    Object.assign(rule, change);
    return api.put(`/alert-rules/${ruleId}`, ruleInput());
  };

  async function tick(times = 1) {
    for (let left = times; left > 0; left--) {
      skip(10);
      await report([...hot].map((key) => rejecting(key, 5)));
      await evaluate();
    }
  }

  const keyAt = (pick: number) => KEYS[pick % KEYS.length]!;
  const channelAt = (pick: number) => channels[pick % channels.length]!;
  const actions: Record<string, (pick: number) => unknown> = {
    fire: (pick) => hot.add(keyAt(pick)),
    recover: (pick) => hot.delete(keyAt(pick)),
    recoverAll: () => hot.clear(),
    async toggleSilence(pick) {
      const key = keyAt(pick);
      const id = silences.get(key);
      if (silences.delete(key)) return api.delete(`/silences/${id}`);
      const silence = await api.post('/silences', { policy, key, duration: '1d' });
      // A message that is already on the wire cannot be called back.
      await api.provider(DeliveryWorker).idle();
      silences.set(key, silence.id);
      everSilenced.add(key);
    },
    renameRule: (pick) => saveRule({ name: `${policy} v${pick % 3}` }),
    changeSeverity: (pick) => saveRule({ severity: SEVERITIES[pick % 3] }),
    async turnOffAndOn(pick) {
      await saveRule({ enabled: false });
      await tick(pick % 2);
      await saveRule({ enabled: true });
    },
    async deleteAndRestoreRule(pick) {
      await api.delete(`/alert-rules/${ruleId}`);
      await tick(pick % 2);
      ruleId = (await api.post('/alert-rules', ruleInput())).id;
    },
    toggleChannel(pick) {
      channelAt(pick).follows = !channelAt(pick).follows;
      return saveRule();
    },
    renameChannel: (pick) =>
      api.patch(`/channels/${channelAt(pick).id}`, { name: crypto.randomUUID() }),
    moveChannel(pick) {
      const channel = channelAt(pick);
      const { listener, fields } = newAddress(channel.listener.type);
      channel.listener = listener;
      return api.patch(`/channels/${channel.id}`, fields);
    },
    async replaceChannel(pick) {
      const channel = channelAt(pick);
      channel.follows = false;
      await saveRule();
      await api.delete(`/channels/${channel.id}`);
      Object.assign(channel, await newChannel(channel.listener.type));
      await saveRule();
    },
    fail: (pick) => (channelAt(pick).listener.status = [503, 429, 400, 410][pick % 4]!),
    mend: (pick) => (channelAt(pick).listener.status = 200),
    restart: () => api.restart(),
  };

  /** Mends every receiver as an operator would, and compares what each then holds with the truth. */
  async function check() {
    const isInUse = (listener: Listener) => channels.some((each) => each.listener === listener);
    // A former receiver that refused its last message for good is not tried again.
    const reachable = listeners.filter(
      (listener) => isInUse(listener) || ![400, 410].includes(listener.lastStatus),
    );
    for (const listener of listeners) listener.status = 200;
    for (const { id } of channels) await api.post(`/channels/${id}/test`);
    for (const { id } of (await api.get('/deliveries?state=pending')).items) {
      await api.request('POST', `/deliveries/${id}/retry`);
    }
    await tick(6);

    const { items } = await api.get(`/alerts?ruleId=${ruleId}`);
    expect(items.map(({ key }: any) => key).sort()).toEqual([...hot].sort());
    const audible = [...hot].filter((key) => !silences.has(key));
    expect(namedInSilence).toEqual([]);
    for (const listener of reachable) {
      const follows = channels.some((each) => each.listener === listener && each.follows);
      const who = `receiver ${listeners.indexOf(listener)}, ${listener.type}`;
      expect(
        listener.keysNeverEnded.filter((key) => !everSilenced.has(key)),
        who,
      ).toEqual([]);
      if (!follows || hot.size === 0) expect(listener.open, who).toEqual([]);
      if (!follows || audible.length === 0) continue;
      expect(listener.open, who).toEqual([`${rule.name}/${rule.severity}`]);
      if (listener.type !== 'webhook') continue;
      const held = [...listener.keys].filter(
        (key) => audible.includes(key) || !everSilenced.has(key),
      );
      expect(held.sort(), who).toEqual(audible.sort());
    }
  }

  return { actions, tick, check };
}

const WEIGHTS = {
  ...{ fire: 8, recover: 4, recoverAll: 2, toggleSilence: 5, fail: 5, mend: 2, restart: 1 },
  ...{ renameRule: 2, changeSeverity: 2, turnOffAndOn: 1, deleteAndRestoreRule: 1 },
  ...{ toggleChannel: 2, renameChannel: 1, moveChannel: 2, replaceChannel: 1 },
};
const step = fc.record({
  action: fc.constantFrom(
    ...Object.entries(WEIGHTS).flatMap(([name, n]) => Array<string>(n).fill(name)),
  ),
  pick: fc.nat(11),
  ticks: fc.nat(2),
});

describeOnEachDatabase('any sequence of events', (kind) => {
  const api = useTestApi(kind);

  it.each(kind === 'embedded' ? [1] : [2, 3, 4, 5])(
    'names no silenced key, and leaves each receiver with the true state: seed %i',
    { timeout: 300_000 },
    async (seed) => {
      const { actions, tick, check } = await startWorld(api);
      const steps = fc.sample(step, { seed, numRuns: STEPS, unbiased: true });
      for (const [index, { action, pick, ticks }] of steps.entries()) {
        await actions[action]!(pick);
        await tick(ticks);
        if ((index + 1) % CHECK_EVERY === 0) await check();
      }
      await actions.recoverAll!(0);
      await check();
      const retired = await api.database.query('SELECT id FROM alert_channels WHERE name IS NULL');
      expect(retired).toEqual([]);
    },
  );
});
