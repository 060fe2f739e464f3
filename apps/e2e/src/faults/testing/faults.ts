import type { Program } from '@spillway/testbed';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Rig } from './rig';

export interface Fault {
  name: string;
  needs?: Program;
  /** Brings the fault about, keeps it up for `holdMs`, and mends it. */
  run(rig: Rig, holdMs: number): Promise<void>;
  /** What the ledger may forget of rates, as docs/replicas.md states it. */
  forgets?(rig: Rig): 'a second' | 'everything' | undefined;
}

const hasRedis = (rig: Rig) => rig.redisNodes.length > 0;

const throughProxies = (name: string, harm: (rig: Rig) => unknown): Fault => ({
  name,
  async run(rig, holdMs) {
    await harm(rig);
    await sleep(holdMs);
    for (const proxy of rig.proxies) proxy.heal();
  },
});

const redisRestart = (keepData: boolean): Fault => ({
  name: `Redis restarts ${keepData ? 'with' : 'without'} its data`,
  needs: 'redis',
  forgets: () => (keepData ? undefined : 'everything'),
  async run({ redisNodes }, holdMs) {
    // As a clean shutdown does, so that no write comes after the dump.
    await Promise.all(redisNodes.map((node) => node.call('CLIENT', 'PAUSE', 60_000, 'WRITE')));
    await Promise.all(redisNodes.map((node) => node.stop({ keepData })));
    await sleep(holdMs);
    await Promise.all(redisNodes.map((node) => node.start()));
  },
});

export const FAULTS: Fault[] = [
  throughProxies('links are slow, silent and cut', ({ proxies: [slow, slower, silent, cut] }) => {
    slow!.delay(40);
    slower!.delay(300);
    silent!.drop('down');
    cut!.refuse();
  }),
  throughProxies('an SDK stops reading during a large import', async ({ proxies, servers }) => {
    proxies[0]!.stall('down');
    const prefix = crypto.randomUUID().repeat(12);
    const rows = Array.from({ length: 10_000 }, (_, row) => `${prefix}${row},5`);
    await servers[0]!.api.post(
      '/policies/roomy/overrides/import',
      `key,capacity\n${rows.join('\n')}`,
      { 'content-type': 'text/csv' },
    );
  }),
  {
    name: 'a server is killed',
    forgets: (rig) => (hasRedis(rig) ? undefined : 'a second'),
    async run(rig, holdMs) {
      const [server] = rig.servers;
      rig.route(server);
      await server!.kill();
      await sleep(holdMs);
      await server!.start();
      await rig.rebalance();
    },
  },
  {
    name: 'a server is frozen',
    async run(rig, holdMs) {
      const server = rig.servers.at(-1)!;
      rig.route(server);
      server.child.freeze();
      await sleep(holdMs);
      server.child.thaw();
      rig.route();
    },
  },
  {
    name: 'PostgreSQL crashes and restarts',
    needs: 'postgres',
    async run({ postgres }, holdMs) {
      await postgres!.crash();
      await sleep(holdMs);
      await postgres!.start();
    },
  },
  redisRestart(true),
  redisRestart(false),
  {
    name: 'everything restarts in turn',
    async run(rig) {
      for (const server of rig.servers) {
        rig.route(server);
        await server.stop();
        await server.start();
      }
      rig.route();
      for (const index of rig.services.keys()) await rig.replaceService(index);
    },
  },
];
