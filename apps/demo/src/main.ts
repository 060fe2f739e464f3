import getPort from 'get-port';
import { randomBytes } from 'node:crypto';
import { once, setMaxListeners } from 'node:events';
import { resolve } from 'node:path';
import { replayHistory } from './history/replay';
import { Api } from './operator/api';
import { startReceiver } from './operator/receiver';
import {
  replaceToken,
  raiseDuringSale,
  setUpAlerts,
  setUpPolicies,
  signInLink,
} from './operator/script';
import { DemoProcess } from './demo-process';
import { CUSTOMERS } from './traffic/customers';
import { sendTraffic } from './traffic/sender';

const SHOP_PROCESSES = 3;
const USUAL_PORT = 4700;
const HOST = '127.0.0.1';

const stopping = new AbortController();
const { signal } = stopping;
setMaxListeners(0, signal);
const stopped = once(signal, 'abort');
for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, () => stopping.abort());

/** In the order of starting. */
const parts: DemoProcess[] = [];

function fail(message: string): void {
  if (signal.aborted) return;
  console.error(message);
  process.exitCode = 1;
  stopping.abort();
}

/** A visitor may have removed what a scene needs, and that is no reason to stop. */
function skipScene(error: Error): void {
  if (!signal.aborted) console.warn(`The demo goes on without one scene: ${error.message}`);
}

function start(script: 'server' | 'shop', env: NodeJS.ProcessEnv): DemoProcess {
  signal.throwIfAborted();
  const part = new DemoProcess(script, env);
  parts.push(part);
  void part.exited.then(() =>
    fail(`${part.startUpOutput}The demo stops, because its ${script} has ended.`),
  );
  return part;
}

async function run(): Promise<void> {
  const dataDir = resolve(process.env.SPILLWAY_DEMO_DIR || '.spillway-demo');
  const port = Number(process.env.PORT) || (await getPort({ host: HOST, port: USUAL_PORT }));
  const bootstrap = new Api(`http://${HOST}:${port}`, randomBytes(24).toString('hex'), signal);

  console.log(`Starting Spillway, with its data in ${dataDir}`);
  start('server', {
    HOST,
    PORT: String(port),
    SPILLWAY_DATA_DIR: dataDir,
    SPILLWAY_ADMIN_TOKEN: bootstrap.token,
    SPILLWAY_LOG_LEVEL: 'warn',
    // Whatever the shell says of a real installation, the demo must never reach it.
    DATABASE_URL: '',
    REDIS_URL: '',
    SPILLWAY_PUBLIC_URL: '',
  });
  await bootstrap.untilReady();
  const api = new Api(
    bootstrap.url,
    await replaceToken(bootstrap, 'demo-operator', 'admin'),
    signal,
  );

  const receiver = await startReceiver(signal, (title) => console.log(`Alert received: ${title}`));
  await setUpPolicies(api);
  await setUpAlerts(api, receiver).catch(skipScene);
  const shopEnv = { SPILLWAY_URL: api.url, SPILLWAY_TOKEN: await replaceToken(api, 'shop', 'sdk') };
  const shops = Array.from({ length: SHOP_PROCESSES }, () => start('shop', shopEnv));
  const shopUrls = await Promise.all(shops.map((shop) => shop.firstMessage as Promise<string>));
  for (const part of parts) part.showOutputFromNow();
  await replayHistory(CUSTOMERS, api, shopEnv.SPILLWAY_TOKEN, signal).catch(skipScene);
  sendTraffic(CUSTOMERS, shopUrls, signal);

  console.log(`
${SHOP_PROCESSES} shop processes are serving made-up customers, whose past hour has been replayed. Be one yourself:

  curl -i -H 'X-Customer: you' ${shopUrls[0]}/products

Open the console, signed in (the link works once):

  ${await signInLink(api)}

Ctrl-C stops everything.`);
  await raiseDuringSale(api, signal).catch(skipScene);
}

run().catch((error: Error) => fail(`The demo failed: ${error.message}`));
await stopped;
for (const part of parts.reverse()) await part.stop();
