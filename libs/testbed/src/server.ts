import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { ApiClient } from './api-client';
import { startNode, type Child, type Exit } from './child';
import { blankDataFolder } from './data-folder';
import { REPOSITORY_ROOT, tempFolder } from './folders';
import { freePort, LOOPBACK } from './ports';

export interface ServerOptions {
  /** Unset: the embedded database. */
  databaseUrl?: string;
  redisUrl?: string;
  dataDir?: string;
  port?: number;
  adminToken?: string;
  env?: NodeJS.ProcessEnv;
  nodeArgs?: string[];
  /** A built checkout of another version. */
  checkout?: string;
}

export interface RunningServer {
  readonly url: string;
  readonly port: number;
  readonly adminToken: string;
  readonly dataDir: string;
  /** Signed in with the admin token. */
  readonly api: ApiClient;
  readonly child: Child;
  stop(): Promise<Exit>;
  kill(): Promise<Exit>;
  /** Starts it again, on the same port and data. */
  start(): Promise<void>;
}

/** Starts the built server and waits until it is ready. */
export async function startServer(options: ServerOptions = {}): Promise<RunningServer> {
  const script = join(options.checkout ?? REPOSITORY_ROOT, 'dist/api/main.js');
  if (!existsSync(script)) throw new Error('The server is not built: run `npm run build`');
  const {
    port = await freePort(),
    dataDir = options.databaseUrl ? tempFolder('data') : await blankDataFolder(),
    adminToken = randomBytes(24).toString('hex'),
  } = options;
  const url = `http://${LOOPBACK}:${port}`;
  const env = {
    HOST: LOOPBACK,
    PORT: String(port),
    DATABASE_URL: options.databaseUrl,
    REDIS_URL: options.redisUrl,
    SPILLWAY_DATA_DIR: dataDir,
    SPILLWAY_ADMIN_TOKEN: adminToken,
    ...options.env,
  };
  let child: Child;
  const start = async (): Promise<void> => {
    child = startNode(script, [], { env, nodeArgs: options.nodeArgs });
    const isReady = async (): Promise<boolean> => (await fetch(`${url}/readyz`)).ok;
    await child.until('the server to be ready', isReady, { timeoutMs: 110_000, intervalMs: 25 });
  };
  await start();
  return {
    url,
    port,
    adminToken,
    dataDir,
    api: new ApiClient(url, adminToken),
    get child() {
      return child;
    },
    stop: () => child.stop(),
    kill: () => child.kill(),
    start,
  };
}
