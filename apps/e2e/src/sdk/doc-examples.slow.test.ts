import { REPOSITORY_ROOT, run, startNode, tempFolder } from '@spillway/testbed';
import { symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { examplesOf, RELEASES } from '../releases/testing/fixtures';
import { codeBlocks } from './testing/code-blocks';

const PAGES = [
  'README.md',
  'docs/sdk.md',
  'docs/scheduling.md',
  'docs/middleware.md',
  'docs/moving.md',
  'docs/remote.md',
  'libs/sdk/README.md',
];
const PRELOAD = pathToFileURL(join(import.meta.dirname, 'testing/listen-on-loopback.js')).href;

const current = PAGES.flatMap((page) => codeBlocks(page, 'ts|typescript|js|javascript'));
const released = RELEASES.flatMap((version) =>
  examplesOf(version, 'ts')
    .filter(({ code }) => !current.some((example) => example.code === code))
    .map((example) => ({ ...example, page: `${version}/${example.page}` })),
);
const EXAMPLES = [...current, ...released].map(({ page, line, code }) => ({
  name: `${page.replaceAll(/\W/g, '-')}-line-${line}`,
  code,
}));

const project = tempFolder('examples');

// A user's project: it knows the built package, and none of the workspace's paths.
beforeAll(async () => {
  const compilerOptions = {
    strict: true,
    target: 'ES2023',
    lib: ['ES2023', 'ESNext.Disposable'],
    module: 'NodeNext',
    types: ['node'],
    skipLibCheck: true,
    experimentalDecorators: true,
    emitDecoratorMetadata: true,
  };
  symlinkSync(join(REPOSITORY_ROOT, 'node_modules'), join(project, 'node_modules'), 'junction');
  writeFileSync(join(project, 'package.json'), JSON.stringify({ type: 'module' }));
  writeFileSync(join(project, 'tsconfig.json'), JSON.stringify({ compilerOptions }));
  for (const { name, code } of EXAMPLES) {
    writeFileSync(join(project, `${name}.ts`), code);
  }
  await run(process.execPath, ['node_modules/typescript/bin/tsc'], { cwd: project });
});

describe('The examples of these docs, and of each release’s', () => {
  it.each(EXAMPLES)('runs $name', async ({ name, code }) => {
    const example = startNode(`${name}.js`, [], {
      cwd: project,
      ipc: true,
      env: { SPILLWAY_URL: undefined, SPILLWAY_TOKEN: undefined },
      nodeArgs: ['--import', PRELOAD],
    });
    onTestFinished(async () => void (await example.kill()));

    const served = await example.nextMessage<{ port: number }>().catch(() => undefined);
    if (served) {
      const headers = { 'x-api-key': 'secret', 'x-customer': 'acme' };
      const response = await fetch(`http://127.0.0.1:${served.port}/`, { headers });
      expect(response.status, example.output).toBe(200);
      if (/rateLimit/i.test(code)) expect(response.headers.get('ratelimit')).toMatch(/;r=\d+/);
    } else {
      expect((await example.exited).code, example.output).toBe(0);
    }

    const promised = [...code.matchAll(/\/\/ → (.*)/g)].map(([, text]) => text);
    const printed = example.output.split('\n').filter((line) => promised.includes(line));
    expect(printed, example.output).toEqual(promised);
  });
});
