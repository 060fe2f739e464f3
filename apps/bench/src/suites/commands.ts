import {
  freePort,
  REPOSITORY_ROOT,
  run as runToEnd,
  startNode,
  tempFolder,
  type RunningServer,
} from '@spillway/testbed';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { timeMs, type Bench } from '../harness';
import { customersCsv, LIMIT } from './customers/installation';
import { install, keyOf, overridesCsv, POLICY, SIZES, type Size } from './interfaces/installation';
import { newEmail, newName, next } from './interfaces/site';
import { assertAllTimed, summarise, type Timing } from './interfaces/summary';

const CLI = join(REPOSITORY_ROOT, 'dist/cli/main.js');
const FLOOR = 'node -e 0';

/** A command runs in `folder`, with the server's address and settings. */
interface Shell {
  server: RunningServer;
  size: Size;
  folder: string;
}

/** What follows each command. A function makes what the command needs, outside the timing. */
type Commands = Record<string, string[] | ((shell: Shell) => string[] | Promise<string[]>)>;

const key = keyOf(2);

const QUICK: Commands = {
  '--version': [],
  schema: [],
  export: ['-o', 'limits.yaml'],
  diff: ['limits.yaml'],
  apply: async ({ server }) => {
    await server.api.patch('/policies/policy-9', { capacity: 1000 + next() });
    return ['limits.yaml'];
  },
  validate: ['limits.yaml'],
  'import-envoy': [
    join(REPOSITORY_ROOT, 'apps/e2e/src/calls/testing/ratelimit.yaml'),
    '-o',
    'envoy.yaml',
  ],
  release: async ({ server }) => {
    const { policies } = (await server.api.get('/config?overrides=false')).config;
    await server.api.post('/config/apply?source=https://git.example/limits', {
      policies: { 'policy-8': policies['policy-8'] },
    });
    return ['policy-8'];
  },
  'customers set': () => ['cus_timed', '--name', newName()],
  'customers show': ['cus_timed'],
  'customers list': ['--search', 'timed'],
  'customers plans': [],
  'customers delete': async ({ server }) => [(await server.api.put('/customers/passing', {})).id],
  'customers erase': () => [newName(), '--yes'],
  top: ['--window', '1h'],
  statement: ['-o', 'statement.csv'],
  history: [],
  rollback: async ({ server }) => {
    const { change } = await server.api.patch('/policies/policy-9', { capacity: 1000 + next() });
    return [String(change.auditId)];
  },
  'key lookup': [POLICY, key],
  'key set': () => [POLICY, key, '--capacity', String(next())],
  'key unset': async ({ server }) => {
    await server.api.post(`/policies/${POLICY}/overrides`, { key, capacity: next() });
    return [POLICY, key];
  },
  'key block': () => [POLICY, keyOf(next())],
  'key unblock': async ({ server }) => {
    await server.api.post(`/policies/${POLICY}/keys/block`, { key });
    return [POLICY, key];
  },
  'key refill': [POLICY, key],
  'key erase': () => [POLICY, keyOf(10 + (next() % 90)), '--yes'],
  'tokens create': () => [newName(), '--role', 'sdk'],
  'tokens list': [],
  'tokens revoke': async ({ server }) => [
    (await server.api.post('/tokens', { name: newName(), role: 'sdk' })).id,
  ],
  'reset-password': async ({ server }) => [
    (await server.api.post('/users', { email: newEmail(), role: 'viewer' })).user.email,
  ],
};

/** These work through all the data, or start a database, so each is run once. */
const BULK: Commands = {
  'overrides export': [POLICY, '-o', 'exported.csv'],
  'overrides import': ({ folder, size }) => {
    writeFileSync(join(folder, 'customers.csv'), overridesCsv(size.overrides, 200));
    return [POLICY, 'customers.csv'];
  },
  'customers export': ['-o', 'exported-customers.csv'],
  'customers import': ['exported-customers.csv'],
  backup: ['backup.gz'],
  restore: ['backup.gz', '--data-dir', 'restored'],
};

/** These never end, and are timed until they print where to find them. */
const SERVING = { serve: /Spillway \S+ is at/, demo: /#token=/ };

function environmentOf({ server, folder }: Shell): { cwd: string; env: NodeJS.ProcessEnv } {
  const env = {
    SPILLWAY_URL: server.url,
    SPILLWAY_TOKEN: server.adminToken,
    SPILLWAY_DATA_DIR: server.dataDir,
    SPILLWAY_DEMO_DIR: undefined,
    DATABASE_URL: undefined,
    REDIS_URL: undefined,
    HOST: undefined,
  };
  return { cwd: folder, env };
}

const bareNodeMs = (): Promise<number> => timeMs(() => runToEnd(process.execPath, ['-e', '0']));

async function commandMs(shell: Shell, name: string, making: Commands[string]): Promise<number> {
  const args = [CLI, ...name.split(' '), ...(Array.isArray(making) ? making : await making(shell))];
  return timeMs(() => runToEnd(process.execPath, args, environmentOf(shell)));
}

async function servingMs(shell: Shell, name: keyof typeof SERVING): Promise<number> {
  const { cwd, env } = environmentOf(shell);
  const args = [name, '--port', String(await freePort())];
  const child = startNode(CLI, args, { cwd, env: { ...env, SPILLWAY_DATA_DIR: 'new' } });
  const tookMs = await timeMs(() => child.untilOutput(SERVING[name]));
  await child.stop();
  return tookMs;
}

/** The commands that `--help` lists. One that is not timed may be a group, and is asked for its own. */
async function listedCommands(timed: string[], group: string[] = []): Promise<string[]> {
  const help = await runToEnd(process.execPath, [CLI, ...group, '--help']);
  const names = [...help.matchAll(/^ {2}(?!help )([a-z][a-z-]*)(?: [[<]| {2})/gm)];
  const listed: string[] = [];
  for (const [, word] of names) {
    const name = [...group, word].join(' ');
    const inner =
      group.length > 0 || timed.includes(name) ? [] : await listedCommands(timed, [name]);
    listed.push(...(inner.length > 0 ? inner : [name]));
  }
  return listed;
}

/** Every command, from the start of its process to the end. */
export async function run(bench: Bench): Promise<void> {
  const timed = [QUICK, BULK, SERVING].flatMap(Object.keys);
  assertAllTimed(await listedCommands(timed), timed);
  const open = async (size: Size): Promise<Shell> => {
    const server = await install(size);
    await server.api.put('/policies/billed', { ...LIMIT, perCustomer: true });
    await server.api.post('/customers/import', customersCsv(size.overrides));
    return { server, size, folder: tempFolder('commands') };
  };
  const [small, large] = await Promise.all([open(SIZES.small), open(SIZES.large)]);

  const groups = [
    { group: 'Everyday commands', commands: QUICK, repeats: bench.full ? bench.repeats : 2 },
    { group: 'Commands on all the data', commands: BULK, repeats: 1 },
  ];
  for (const { group, commands, repeats } of groups) {
    const timings: Timing[] = [];
    for (const [name, making] of Object.entries(commands)) {
      const samplers = {
        floor: bareNodeMs,
        small: () => commandMs(small, name, making),
        large: () => commandMs(large, name, making),
      };
      timings.push({ name, ...(await bench.interleave(samplers, { repeats, warmUps: 0 })) });
    }
    summarise(bench, group, FLOOR, timings);
  }

  await Promise.all([small.server.kill(), large.server.kill()]);
  for (const name of ['serve', 'demo'] as const) {
    const samples = { [name]: [await servingMs(small, name)], [FLOOR]: [await bareNodeMs()] };
    bench.ratio(`First start: ${name}`, 'ms', samples, { of: name, to: FLOOR });
  }
}
