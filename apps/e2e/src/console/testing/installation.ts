import {
  ApiClient,
  freePort,
  LOOPBACK,
  startPostgres,
  startRedis,
  startServer,
  type RunningServer,
} from '@spillway/testbed';
import { once } from 'node:events';
import { createServer, request, type Server } from 'node:http';
import { pipeline } from 'node:stream';

export type Topology = 'one server' | 'two replicas';

/** What a test sees of Spillway, however many processes that is. */
export interface Installation {
  /** Where the browser and `api` go. */
  url: string;
  port: number;
  api: ApiClient;
  adminToken: string;
  replicas: RunningServer[];
  stop(): Promise<unknown>;
}

/** Each request goes to the next replica, so that nothing can rely on meeting the same one. */
async function startBalancer(port: number, replicas: RunningServer[]): Promise<Server> {
  let turn = 0;
  const balancer = createServer((incoming, outgoing) => {
    const { method, url: path, headers } = incoming;
    const target = { host: LOOPBACK, port: replicas[turn++ % replicas.length]!.port, agent: false };
    const forwarded = request({ ...target, method, path, headers }, (reply) => {
      outgoing.writeHead(reply.statusCode!, reply.headers).flushHeaders();
      pipeline(reply, outgoing, () => undefined);
    });
    incoming.pipe(forwarded).on('error', () => outgoing.destroy());
  });
  // Replies carry the replicas' long Keep-Alive, so a client would reuse a connection as it is closed.
  balancer.keepAliveTimeout = 0;
  await once(balancer.listen(port, LOOPBACK), 'listening');
  return balancer;
}

async function startReplicas(port: number, env: NodeJS.ProcessEnv): Promise<Installation> {
  const [postgres, redis] = await Promise.all([startPostgres(), startRedis()]);
  const url = `http://${LOOPBACK}:${port}`;
  const adminToken = crypto.randomUUID();
  const options = {
    adminToken,
    databaseUrl: postgres.url,
    redisUrl: redis.url,
    env: { ...env, SPILLWAY_PUBLIC_URL: url },
  };
  const replicas = await Promise.all([startServer(options), startServer(options)]);
  const balancer = await startBalancer(port, replicas);
  async function stop(): Promise<void> {
    balancer.close().closeAllConnections();
    await Promise.all(replicas.map((replica) => replica.kill()));
    await Promise.all([postgres.stop(), redis.stop({ keepData: false })]);
  }
  return { url, port, adminToken, api: new ApiClient(url, adminToken), replicas, stop };
}

export async function startInstallation(
  topology: Topology,
  options: { port?: number; env?: NodeJS.ProcessEnv } = {},
): Promise<Installation> {
  const { port = await freePort(), env = {} } = options;
  if (topology === 'two replicas') return startReplicas(port, env);
  const server = await startServer({ port, env });
  const { url, api, adminToken } = server;
  return { url, port, api, adminToken, replicas: [server], stop: server.kill };
}
