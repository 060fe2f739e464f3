import * as testbed from '@spillway/testbed';
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { installSdk } from './packed-sdk';

const NEXT = createRequire(import.meta.url).resolve('next/dist/bin/next');

/** Inside the checkout, to find its Next.js: Turbopack follows no link out of a project. Remove it afterwards. */
export async function createNextProject(): Promise<string> {
  const project = mkdtempSync(join(testbed.REPOSITORY_ROOT, '.spillway-next-'));
  await installSdk(project);
  rmSync(join(project, 'package-lock.json'));
  // Turbopack would follow the checkout's own, to the SDK's source.
  writeFileSync(join(project, 'jsconfig.json'), '{ "compilerOptions": {} }');
  return project;
}

export async function buildAndStart(
  cwd: string,
  bundler: string,
  variables: Record<string, string>,
) {
  const options = {
    cwd,
    env: { ...variables, NEXT_TELEMETRY_DISABLED: '1', NODE_ENV: 'production' },
  } as const;
  const log = await testbed.run(process.execPath, [NEXT, 'build', `--${bundler}`], options);
  const built = readdirSync(join(cwd, '.next/server'), { recursive: true, withFileTypes: true });
  const fromSource = built.filter(
    (file) =>
      file.isFile() &&
      readFileSync(join(file.parentPath, file.name), 'utf8').includes('libs/sdk/src'),
  );
  expect(fromSource.map(({ name }) => name)).toEqual([]);

  const port = await testbed.freePort();
  const app = testbed.startNode(NEXT, ['start', '-H', '127.0.0.1', '-p', String(port)], options);
  onTestFinished(async () => void (await app.kill()));
  await app.until('Next.js to listen', () => testbed.isListening(port));
  return { app, log, url: `http://127.0.0.1:${port}` };
}
