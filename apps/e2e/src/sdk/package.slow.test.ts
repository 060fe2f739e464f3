import { REPOSITORY_ROOT, run } from '@spillway/testbed';
import { readdirSync, readFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { packSdk, SDK_FOLDER } from './testing/packed-sdk';

const manifest = JSON.parse(readFileSync(join(SDK_FOLDER, 'package.json'), 'utf8'));
const entryPoints = Object.keys(manifest.exports)
  .filter((path) => path !== './package.json')
  .map((path) => manifest.name + path.slice(1));

let tarball: string;
beforeAll(async () => {
  tarball = await packSdk();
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

it('installs nothing else, and imports only its peers', () => {
  const peers = Object.keys(manifest.peerDependencies);
  expect(peers.filter((name) => !manifest.peerDependenciesMeta[name]?.optional)).toEqual([]);
  expect(manifest.dependencies).toBeUndefined();

  const dist = join(SDK_FOLDER, 'dist');
  const imported = readdirSync(dist, { recursive: true, encoding: 'utf8' })
    .filter((file) => /\.(js|ts)$/.test(file))
    .flatMap((file) => [
      ...readFileSync(join(dist, file), 'utf8').matchAll(/^import .*"([^.].*)";$/gm),
    ])
    .map(([, name]) => name!)
    .filter((name) => !isBuiltin(name));
  expect(new Set(imported)).toEqual(new Set(peers));
});
