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
  const list = async (path: string): Promise<any[]> => {
    const response = await fetch(`${origin}/api/v1${path}`, { headers: { origin, cookie } });
    return ((await response.json()) as { items: any[] }).items;
  };
  const isGone = async () => !(await isListening(port)) && !(await isListening(shopPort));
  return { demo, list, isGone };
}

it('signs in to living traffic, stops cleanly and starts again', { timeout: 300_000 }, async () => {
  const dataDir = tempFolder('demo');
  const first = await startDemo(dataDir);
  expect(await first.list('/instances')).toHaveLength(3);
  await until('the customer over its limit', async () =>
    (await first.list('/exhausted?window=15m&policy=api')).some(
      ({ key }) => key === 'rocket-resale',
    ),
  );
  await first.demo.untilOutput(/Alert received: \S+/, { timeoutMs: 90_000 });
  const rules = await first.list('/alert-rules');
  expect(await first.demo.stop('SIGINT')).toEqual({ code: 0, signal: null });
  expect(await first.isGone()).toBe(true);

  const second = await startDemo(dataDir);
  expect(await second.list('/alert-rules')).toHaveLength(rules.length);
  await second.demo.kill();
  await until('its processes to end by themselves', second.isGone);
});
