import { REPOSITORY_ROOT, run, tempFolder } from '@spillway/testbed';
import { readdirSync, readFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';

const sdkFolder = join(REPOSITORY_ROOT, 'libs/sdk');
const manifest = JSON.parse(readFileSync(join(sdkFolder, 'package.json'), 'utf8'));
const entryPoints = Object.keys(manifest.exports)
  .filter((path) => path !== './package.json')
  .map((path) => manifest.name + path.slice(1));

let tarball: string;
beforeAll(async () => {
  const folder = tempFolder('pack');
  await run('npm', ['pack', '--ignore-scripts', '--pack-destination', folder], { cwd: sdkFolder });
  tarball = join(folder, readdirSync(folder)[0]!);
});

it.each([
  ['publint', ['--strict'], 'All good'],
  ['attw', [], 'No problems found'],
])('passes %s', async (tool, args, verdict) => {
  const program = join(REPOSITORY_ROOT, 'node_modules/.bin', tool);
  expect(await run(program, [tarball, ...args])).toContain(verdict);
});

it('gives the same names to import and to require, from the repository root', async () => {
  const script = `for (const name of ${JSON.stringify(entryPoints)}) import(name).then((esm) =>
    console.log(JSON.stringify([name, Object.keys(esm), Object.keys(require(name)).sort()])))`;
  const output = await run(process.execPath, ['--no-warnings', '--eval', script]);
  const loaded = output
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(loaded).toHaveLength(entryPoints.length);
  for (const [name, imported, required] of loaded) {
    expect(imported, name).not.toEqual([]);
    expect(required, name).toEqual(imported);
  }
});

it('installs no framework, and imports only what it lists', () => {
  const peers = Object.keys(manifest.peerDependencies);
  expect(peers.filter((name) => !manifest.peerDependenciesMeta[name]?.optional)).toEqual([]);
  expect(Object.keys(manifest.dependencies).join()).not.toMatch(/nest|prisma|next|express|fastify/);

  const dist = join(sdkFolder, 'dist');
  const imported = readdirSync(dist, { recursive: true, encoding: 'utf8' })
    .filter((file) => /\.(js|ts)$/.test(file))
    .flatMap((file) => [
      ...readFileSync(join(dist, file), 'utf8').matchAll(/^import .*"([^.].*)";$/gm),
    ])
    .map(([, name]) => name!)
    .filter((name) => !isBuiltin(name));
  expect(new Set(imported)).toEqual(new Set([...Object.keys(manifest.dependencies), ...peers]));
});
