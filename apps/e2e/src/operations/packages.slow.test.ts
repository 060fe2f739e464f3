import { canRun, Child, freePort, REPOSITORY_ROOT, run, tempFolder } from '@spillway/testbed';
import { copyFileSync, existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it, onTestFinished } from 'vitest';

const ADMIN_TOKEN = 'the-admin-token-of-the-test';
const INSTALL_TIMEOUT_MS = 8 * 60_000;

/** Without what `npm test` adds, so that npm behaves as in a user's shell. */
const shell = {
  ...Object.fromEntries(
    Object.keys(process.env)
      .filter((name) => /^npm_(package|lifecycle|config_(local_|global_)?prefix)/.test(name))
      .map((name) => [name, undefined]),
  ),
  PATH: process.env
    .PATH!.split(':')
    .filter((folder) => !folder.startsWith(REPOSITORY_ROOT))
    .join(':'),
  NODE_ENV: undefined,
  NODE_PATH: undefined,
};

async function installOutside(...packages: string[]) {
  const cwd = tempFolder('installed');
  writeFileSync(join(cwd, 'package.json'), '{ "type": "module" }');
  await run('npm', ['install', '--prefer-offline', '--no-audit', '--no-fund', ...packages], {
    cwd,
    env: shell,
  });
  return cwd;
}

/** A repository of the working tree as it is now, so that what is not yet committed is tested too. */
async function commitWorkingTree() {
  const repository = tempFolder('repository');
  await run('git', ['init', '--quiet', '--bare', repository]);
  const git = [
    '--git-dir',
    repository,
    '--work-tree',
    REPOSITORY_ROOT,
    '-c',
    'user.name=test',
    '-c',
    'user.email=test@example.com',
  ];
  await run('git', [...git, 'add', '--all']);
  await run('git', [...git, 'commit', '--quiet', '--no-gpg-sign', '--message', 'Snapshot']);
  return repository;
}

describe('Installed outside the checkout', { timeout: INSTALL_TIMEOUT_MS }, () => {
  const tarballs = tempFolder('tarballs');
  const tarball = (name: RegExp) =>
    join(
      tarballs,
      readdirSync(tarballs).find((file) => name.test(file))!,
    );
  let service: string;

  beforeAll(async () => {
    const workspaces = ['--workspaces', '--include-workspace-root'];
    await run('npm', ['pack', '--ignore-scripts', ...workspaces, '--pack-destination', tarballs], {
      env: shell,
    });
    service = await installOutside(tarball(/^spillway-sdk-/));
    copyFileSync(join(import.meta.dirname, 'testing/main-loop.js'), join(service, 'main-loop.js'));
  }, INSTALL_TIMEOUT_MS);

  async function expectMainLoop(cwd: string) {
    const PORT = String(await freePort());
    const env = {
      ...shell,
      PORT,
      SPILLWAY_ADMIN_TOKEN: ADMIN_TOKEN,
      DATABASE_URL: undefined,
      REDIS_URL: undefined,
      SPILLWAY_DATA_DIR: undefined,
    };
    const server = new Child(join(cwd, 'node_modules/.bin/spillway'), ['serve'], { cwd, env });
    onTestFinished(async () => void (await server.stop()));
    await server.untilOutput(/#token=/, { timeoutMs: 120_000 });
    const output = await run(
      process.execPath,
      ['main-loop.js', `http://127.0.0.1:${PORT}`, ADMIN_TOKEN],
      { cwd: service, env: shell },
    );
    expect(output).toContain('The main loop works');
    expect(existsSync(join(cwd, '.spillway/postgres'))).toBe(true);
  }

  it('the SDK loads by require too, and brings no framework with it', async () => {
    expect(
      await run(process.execPath, ['-p', `typeof require('@spillway/sdk').createLimiter`], {
        cwd: service,
        env: shell,
      }),
    ).toBe('function\n');
    expect(
      readdirSync(join(service, 'node_modules')).filter((name) =>
        /nest|prisma|next|express|fastify/.test(name),
      ),
    ).toEqual([]);
  });

  it('the two tarballs run the main loop', async () => {
    await expectMainLoop(await installOutside(tarball(/^spillway-\d/)));
  });

  it.runIf(canRun('Installing from a git URL', 'git'))(
    'the package from a git URL builds itself and runs the main loop',
    async () => {
      await expectMainLoop(await installOutside(`git+file://${await commitWorkingTree()}`));
    },
  );
});
