import {
  ApiClient,
  freePort,
  REPOSITORY_ROOT,
  startNode,
  tempFolder,
  type Child,
} from '@spillway/testbed';
import { execFile } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';

const COMMAND = join(REPOSITORY_ROOT, 'dist/cli/main.js');
const ADMIN_TOKEN = 'the-admin-token-of-the-command-tests';
const LIMITS =
  'policies:\n  api:\n    capacity: 1\n    refill: 1\n    per: 1h\n    plans:\n      pro: { capacity: 400 }\n';

const folder = tempFolder('cli');
let env: NodeJS.ProcessEnv;
let server: Child;
let api: ApiClient;

function spillway(args: string, { input = '', more = {} } = {}) {
  return new Promise<{ code: number; stdout: string; stderr: string }>((resolve) => {
    const options = { cwd: folder, env: { ...process.env, ...env, ...more } };
    const child = execFile(
      process.execPath,
      [COMMAND, ...args.split(' ')],
      options,
      (_, stdout, stderr) => resolve({ code: child.exitCode!, stdout, stderr }),
    );
    child.stdin!.end(input);
  });
}

beforeAll(async () => {
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  env = {
    SPILLWAY_URL: url,
    SPILLWAY_ADMIN_TOKEN: ADMIN_TOKEN,
    SPILLWAY_TOKEN: undefined,
    DATABASE_URL: undefined,
    REDIS_URL: undefined,
    FORCE_COLOR: undefined,
    SPILLWAY_ENVIRONMENT: 'staging',
  };
  server = startNode(
    COMMAND,
    ['serve', '--host', '127.0.0.1', '--port', String(port), '--data-dir', 'data'],
    { env, cwd: folder },
  );
  await server.until('the server to be ready', async () => (await fetch(`${url}/readyz`)).ok, {
    timeoutMs: 110_000,
  });
  api = new ApiClient(url, ADMIN_TOKEN);
  await api.post('/config/apply', { policies: { other: { capacity: 1, refill: 1 } } });
});
afterAll(() => server.stop());

it('diffs, applies and exports a file, and deletes only when asked', async () => {
  writeFileSync(join(folder, 'limits.yaml'), LIMITS);
  const diff = await spillway('diff limits.yaml');
  expect(diff).toMatchObject({
    code: 3,
    stdout: expect.stringMatching(/^\+ policies.api\n.*kept without --prune: policies.other/s),
  });
  expect((await spillway('apply limits.yaml --expect stale')).code).toBe(5);
  expect(
    (await spillway(`apply limits.yaml --expect ${/--expect: (\w+)/.exec(diff.stdout)![1]}`))
      .stdout,
  ).toContain('Saved as version');

  await spillway('export -o exported.json');
  const exported = JSON.parse(readFileSync(join(folder, 'exported.json'), 'utf8'));
  expect(Object.keys(exported.policies)).toEqual(['api', 'other']);
  expect(await spillway('diff exported.json --prune')).toMatchObject({
    code: 0,
    stdout: 'Nothing to change.\n',
  });

  const pruned = JSON.parse((await spillway('apply - --prune --json', { input: LIMITS })).stdout);
  expect(pruned.items).toMatchObject([{ name: 'other', after: null }]);
  expect((await spillway(`rollback ${pruned.change.auditId}`)).stdout).toContain(
    '+ policies.other',
  );
});

it('names the environment when it asks at a terminal, and changes nothing unless told to', async () => {
  const terminal = 'data:text/javascript,process.stdin.isTTY=process.stderr.isTTY=true';
  const more = { NODE_OPTIONS: `--import=${terminal}`, SPILLWAY_ENVIRONMENT: undefined };
  writeFileSync(join(folder, 'asked.yaml'), LIMITS.replace('api:', 'asked:'));
  for (const [command, question] of [
    ['apply asked.yaml', '[staging] Make this change?'],
    ['customers erase acme', '[staging] Erase all that is stored about this customer'],
  ]) {
    const declined = await spillway(command!, { input: 'n\n', more });
    expect([declined.code, declined.stderr]).toEqual([1, expect.stringContaining(question!)]);
  }
  expect((await api.request('GET', '/policies/asked')).status).toBe(404);
  expect((await spillway('apply asked.yaml', { input: 'y\n', more })).code).toBe(0);
  await api.delete('/policies/asked');
});

it('says that a key or its parent is paused, and which period an empty statement is of', async () => {
  await api.put('/policies/billed', { capacity: 1, refill: 1, perCustomer: true });
  await api.post('/check/pause', { policy: 'billed', key: 'k', duration: '1h' });
  expect((await spillway('key lookup billed k')).stdout).toContain('A service has paused it until');
  const parent = { policy: 'billed', key: 'k' };
  await api.put('/policies/seat', { capacity: 1, refill: 1, parent });
  expect((await spillway('key lookup seat a')).stdout).toMatch(/billed "k", .*, paused until/);
  expect((await spillway('statement --customer typo')).stderr).toContain(
    'No calls are on record for the id "typo" from',
  );
  await api.delete('/policies/seat');
  await api.delete('/policies/billed');
});

it('names the file and line of each fault', async () => {
  const { code, stderr } = await spillway('apply -', { input: LIMITS.replace('1h', '60') });
  expect([code, stderr]).toEqual([
    1,
    expect.stringMatching(/^stdin:5: policies.api.per: must be a duration/),
  ]);
  const csv = await spillway('overrides import other - --json', {
    input: 'key;capacity\na;1\nb;x',
  });
  expect([csv.code, JSON.parse(csv.stdout).error.errors]).toMatchObject([
    1,
    [{ line: 3, field: 'capacity' }],
  ]);
});

it('imports and exports overrides, and keeps keys from steering the terminal', async () => {
  const imported = await spillway('overrides import other - --decimal comma -m Migration', {
    input: 'key;capacity\n007;1.000\n\u001b[2J\u009b;2',
  });
  expect(imported.stdout).toContain('+ "\\u001b[2J\\u009b"  capacity: 2');
  expect((await spillway('overrides export other --search 0')).stdout).toMatch(
    /\r\n007,exact,1000,,,,,\r\n$/,
  );
  expect((await spillway('history --limit 1')).stdout).toMatch(
    /override.import +other +2 overrides +Migration/,
  );
  expect((await spillway('key block other - --for 1h', { input: '007\n' })).stdout).toContain(
    'Every call is blocked',
  );
  expect((await spillway('key erase other 007')).code).toBe(2);
});

it("sets a key's limit, and deletes only the override that is meant", async () => {
  expect((await spillway('key set api acme --plan pro')).stdout).toContain('on the plan "pro"');
  await api.post('/policies/api/keys/block', { key: 'acme' });
  expect((await spillway('key unset api acme')).stdout).toContain('Every call is blocked');
  expect((await api.get('/policies/api/overrides')).items).toMatchObject([{ capacity: 0 }]);
});

it('says how to unset the other kind of override, if a key has only that', async () => {
  await api.post('/policies/api/overrides', { key: 'raised', capacity: 9, expiresIn: '1h' });
  await api.post('/policies/api/overrides', { key: 'settled', capacity: 9 });
  expect((await spillway('key unset api raised')).stderr).toContain('Add --temporary');
  expect((await spillway('key unset api settled --temporary')).stderr).toContain(
    'Leave out --temporary',
  );
  expect(await spillway('key unset api raised --temporary')).toMatchObject({ code: 0, stderr: '' });
  expect(await spillway('key unset api raised')).toMatchObject({ code: 0, stderr: '' });
});

it('takes --yes for a change that would not have asked', async () => {
  await api.put('/customers/leaving', {});
  for (const command of ['customers delete leaving -y', 'key refill api acme --yes'])
    expect((await spillway(command)).code, command).toBe(0);
});

it('checks layered files with no server, marks what they manage, and reports drift', async () => {
  writeFileSync(
    join(folder, 'base.yaml'),
    'policies:\n  owned:\n    capacity: 10\n    refill: 660\n    per: 1m\n    plans: { pro: { refill: 3000 } }\n',
  );
  const overlay = (fields: string) =>
    writeFileSync(join(folder, 'prod.yaml'), `policies:\n  owned: { ${fields} }\n`);
  overlay('capacity: lots');
  const noServer = { more: { SPILLWAY_URL: 'none', SPILLWAY_ADMIN_TOKEN: '' } };
  expect(await spillway('validate base.yaml prod.yaml', noServer)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('prod.yaml:2: policies.owned.capacity: must be a whole number'),
  });
  overlay('capacity: 20');
  expect((await spillway('validate base.yaml prod.yaml', noServer)).code).toBe(0);
  await spillway('apply base.yaml prod.yaml --source https://git.example/limits');
  await api.patch('/policies/owned', { capacity: 99 });

  overlay('capacity: 20, refill: 11, per: 1s');
  const { code, stdout, stderr } = await spillway('diff base.yaml prod.yaml');
  expect(code).toBe(3);
  expect(stdout).toMatch(/Drift.*\n +policies.owned: capacity was set to 99, from 20\n/);
  expect(stdout).toContain('owned, the plan "pro": 3,000/min, burst 99 → 3,000/s, burst 20');
  expect(stderr).toContain('the plan "pro" goes from 3,000/min');
  expect(stderr).not.toContain('managed in');
  expect((await spillway('apply base.yaml prod.yaml -n')).stderr).toContain('If this is that file');
});

it('imports, changes, shows and rolls back customers', async () => {
  await api.put('/policies/billed', {
    capacity: 5,
    resets: 'month',
    perCustomer: true,
    plans: { paid: { capacity: 500 } },
  });
  const imported = await spillway('customers import -', {
    input: 'id,name\nc1,Acme Corp\nc2,Globex\n',
  });
  expect(imported.stdout).toContain('Customers: 2 new, 0 changed, 0 deleted, 0 unchanged.');
  const { stdout } = await spillway('customers set c1 --plan paid');
  expect(stdout).toContain('billed, "c1" (Acme Corp): 5 a month → 500 a month (plan paid)');
  expect((await spillway('customers show c1')).stdout).toMatch(
    /name: Acme Corp[^]*billed +500 .* customer +500 a month/,
  );
  expect((await spillway('customers plans')).stdout).toMatch(/paid +1 +500 a month/);
  const entry = /history entry (\d+)/.exec(stdout)![1];
  expect((await spillway(`rollback ${entry}`)).stdout).toContain('"c1"  plan: "paid" → unset');
  expect((await spillway('customers export --search acme')).stdout).toMatch(
    /\nc1,Acme Corp,,,\r\n$/,
  );
});

it('shows exhausted keys', async () => {
  await api.put('/policies/scarce', { capacity: 1, refill: 0 });
  for (let call = 0; call < 3; call++)
    await api.request('POST', '/check', { body: { policy: 'scarce', key: 'greedy' } });
  await server.until(
    'the calls to be counted',
    async () => (await api.get('/exhausted')).items[0]?.rejected === 2,
  );
  expect((await spillway('top')).stdout).toMatch(/\n +2 +1 +2 .* 1 in all +scarce +greedy\n/);
});

it('creates, lists and revokes a token', async () => {
  const more = {
    SPILLWAY_TOKEN: (
      await spillway('tokens create ci --role viewer --policy other --expires-in 1d')
    ).stdout,
  };
  expect((await spillway('export --no-overrides', { more })).stdout).toMatch(
    /^# yaml-language-server.*\n\npolicies:\n {2}other:/,
  );
  expect((await spillway('tokens list')).stdout).toMatch(/ci +viewer +other/);
  await spillway('tokens revoke ci');
  expect((await spillway('export', { more })).code).toBe(1);
});

it("runs the server's own commands", async () => {
  expect((await spillway('backup saved.gz --data-dir data')).code).toBe(0);
  expect(existsSync(join(folder, 'saved.gz'))).toBe(true);
});

it('tells wrong usage from a server that is away', async () => {
  expect((await spillway('apply')).code).toBe(2);
  await server.stop();
  expect(await spillway('history')).toMatchObject({
    code: 4,
    stderr: expect.stringContaining('ECONNREFUSED'),
  });
});
