import { Redis } from 'ioredis';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Child } from './child';
import { tempFolder } from './folders';
import { freePort, LOOPBACK } from './ports';
import { programPath } from './programs';
import { until } from './until';

export interface RedisServer {
  readonly url: string;
  readonly port: number;
  readonly child: Child;
  /** Written by `stop`, and read by `start`. */
  readonly dumpFile: string;
  /** Runs one command on a connection of its own. */
  call(command: string, ...args: (string | number)[]): Promise<unknown>;
  /** The next `start` finds the data only with `keepData`, the default. */
  stop(options?: { keepData?: boolean }): Promise<void>;
  start(): Promise<void>;
  restart(options?: { keepData?: boolean }): Promise<void>;
}

export interface RedisCluster {
  /** The first node's URL. */
  readonly url: string;
  readonly nodes: RedisServer[];
  stop(): Promise<void>;
  restart(options?: { keepData?: boolean }): Promise<void>;
}

const CLUSTER_SLOTS = 16_384;

export async function startRedis(extraArgs: string[] = []): Promise<RedisServer> {
  const cwd = tempFolder('redis');
  const port = await freePort();
  const args = ['--port', String(port), '--bind', LOOPBACK, '--save', '', ...extraArgs];
  // Users that are stored by ACL SAVE outlast a restart.
  writeFileSync(join(cwd, 'users.acl'), '');
  args.push('--aclfile', 'users.acl');
  let child: Child;

  const server: RedisServer = {
    url: `redis://${LOOPBACK}:${port}`,
    port,
    dumpFile: join(cwd, 'dump.rdb'),
    get child() {
      return child;
    },
    async call(command, ...commandArgs) {
      const client = new Redis(port, LOOPBACK, { retryStrategy: () => null });
      // The command itself rejects with the failure.
      client.on('error', () => undefined);
      return client.call(command, ...commandArgs).finally(() => client.disconnect());
    },
    async start() {
      child = new Child(programPath('redis'), args, { cwd });
      await child.untilOutput(/Ready to accept connections/);
    },
    async stop({ keepData = true } = {}) {
      child.thaw();
      if (keepData && child.running) await server.call('SAVE');
      await child.kill();
      if (!keepData) rmSync(server.dumpFile, { force: true });
    },
    async restart(options) {
      await server.stop(options);
      await server.start();
    },
  };
  await server.start();
  return server;
}

/** Primaries that share the slots evenly, with no replicas. */
export async function startRedisCluster(size = 3): Promise<RedisCluster> {
  const busPorts = await Promise.all(Array.from({ length: size }, freePort));
  const nodes = await Promise.all(
    busPorts.map((bus) => startRedis(['--cluster-enabled', 'yes', '--cluster-port', String(bus)])),
  );
  const firstSlot = (index: number): number => Math.floor((index * CLUSTER_SLOTS) / size);
  for (const [index, node] of nodes.entries()) {
    await node.call('CLUSTER', 'ADDSLOTSRANGE', firstSlot(index), firstSlot(index + 1) - 1);
    await node.call('CLUSTER', 'SET-CONFIG-EPOCH', index + 1);
    for (const [earlier, peer] of nodes.slice(0, index).entries()) {
      await node.call('CLUSTER', 'MEET', LOOPBACK, peer.port, busPorts[earlier]!);
    }
  }
  const formed = (): Promise<unknown> =>
    until('the Redis Cluster to form', async () => {
      const states = await Promise.all(nodes.map((node) => node.call('CLUSTER', 'INFO')));
      return states.every((state) => String(state).includes('cluster_state:ok'));
    });
  await formed();
  return {
    url: nodes[0]!.url,
    nodes,
    stop: async () => void (await Promise.all(nodes.map((node) => node.child.kill()))),
    async restart(options) {
      await Promise.all(nodes.map((node) => node.restart(options)));
      await formed();
    },
  };
}
