import { freePort, isListening, startNode, tempFolder, until } from '@spillway/testbed';
import { expect, it, onTestFinished } from 'vitest';

async function startDemo(dataDir: string) {
  const port = await freePort();
  // It must leave alone the database that the shell names.
  const DATABASE_URL = `postgresql://127.0.0.1:${await freePort()}/real`;
  const env = { PORT: String(port), SPILLWAY_DEMO_DIR: dataDir, DATABASE_URL };
  const demo = startNode('dist/demo/main.js', [], { env, killSignal: 'SIGTERM' });
  onTestFinished(async () => void (await demo.stop()));
  const [, token] = await demo.untilOutput(/\/sign-in\/#token=(\S+)/, { timeoutMs: 110_000 });
  const shopPort = Number(/:(\d+)\/products/.exec(demo.output)![1]);

  const origin = `http://127.0.0.1:${port}`;
  const signedIn = await fetch(`${origin}/api/v1/session/link`, {
    method: 'POST',
    headers: { origin, 'content-type': 'application/json' },
    body: JSON.stringify({ token }),
  });
  const cookie = signedIn.headers.getSetCookie()[0]!.split(';')[0]!;
  const get = async (path: string): Promise<any> =>
    (await fetch(`${origin}/api/v1${path}`, { headers: { origin, cookie } })).json();
  const list = async (path: string): Promise<any[]> => (await get(path)).items;
  const isGone = async () => !(await isListening(port)) && !(await isListening(shopPort));
  return { demo, get, list, isGone };
}

it(
  'opens on an hour of history and living traffic, stops cleanly and starts again',
  { timeout: 300_000 },
  async () => {
    const dataDir = tempFolder('demo');
    const first = await startDemo(dataDir);
    const minuteMs = 60_000;
    const toMs = Math.floor(Date.now() / minuteMs - 2) * minuteMs;
    const pastHour = `from=${toMs - 55 * minuteMs}&to=${toMs}&points=55`;
    const history = await first.get(`/usage?${pastHour}`);
    expect(history.series.filter(({ admitted }: any) => admitted > 1000)).toHaveLength(55);
    // It was decided under the real limits: 5 a second, and none for a key that is blocked.
    const admittedOf = async (key: string) =>
      (await first.get(`/policies/api/usage?${pastHour}&key=${key}`)).totals.admitted;
    expect((await admittedOf('rocket-resale')) / (55 * 60)).toBeCloseTo(5, 1);
    expect(await admittedOf('pricewatch-bot')).toBe(0);
    await until(
      'only the shops to be listed',
      async () => (await first.list('/instances?status=all')).length === 3,
    );
    await until('the customer over its limit', async () =>
      (await first.list('/exhausted?window=15m&policy=api')).some(
        ({ key }) => key === 'rocket-resale',
      ),
    );
    await first.demo.untilOutput(/Alert received: \S+/, { timeoutMs: 90_000 });
    // The replay, some 50,000 calls in this window, decided all of them in process.
    expect((await first.get('/fleet')).stats.inProcessShare).toBeLessThan(0.95);
    const rules = await first.list('/alert-rules');
    expect(await first.demo.stop('SIGINT')).toEqual({ code: 0, signal: null });
    expect(await first.isGone()).toBe(true);

    const second = await startDemo(dataDir);
    expect(await second.list('/alert-rules')).toHaveLength(rules.length);
    expect((await second.get(`/usage?${pastHour}`)).totals.admitted).toBe(history.totals.admitted);
    await second.demo.kill();
    await until('its processes to end by themselves', second.isGone);
  },
);
