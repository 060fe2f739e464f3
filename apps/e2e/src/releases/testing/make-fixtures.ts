// Records what a release stores, exports and shows in its docs. Once for each release, after its build:
//   npx tsx apps/e2e/src/releases/testing/make-fixtures.ts [FOLDER_OF_THE_BUILT_RELEASE]
import * as testbed from '@spillway/testbed';
import { execFileSync } from 'node:child_process';
import { copyFileSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { brotliCompressSync, constants } from 'node:zlib';
import { codeBlocks } from '../../sdk/testing/code-blocks';
import { fixturePath } from './fixtures';
import { addSampleData, SAMPLE_ENVIRONMENT } from './sample-data';

const checkout = resolve(process.argv[2] ?? testbed.REPOSITORY_ROOT);
const { version } = JSON.parse(readFileSync(join(checkout, 'package.json'), 'utf8'));
const { createLimiter } = await import(
  pathToFileURL(join(checkout, 'libs/sdk/dist/index.js')).href
);
const path = (name: string) => fixturePath(version, name);
const outputOf = (program: string, args: string[], env: NodeJS.ProcessEnv = {}) =>
  execFileSync(program, args, { env: { ...process.env, ...env }, maxBuffer: 2 ** 30 });
const spillway = (args: string[], env: NodeJS.ProcessEnv) =>
  outputOf(process.execPath, [join(checkout, 'dist/cli/main.js'), ...args], env);

function pack(name: string, content: string | Buffer) {
  // The widest window, since a data folder holds three nearly equal databases.
  const params = { [constants.BROTLI_PARAM_LGWIN]: 24, [constants.BROTLI_PARAM_QUALITY]: 9 };
  writeFileSync(path(`${name}.br`), brotliCompressSync(content, { params }));
}

async function recordOneServer() {
  const dataDir = testbed.tempFolder('data');
  const server = await testbed.startServer({ checkout, dataDir, env: SAMPLE_ENVIRONMENT });
  const snapshotFile = join(testbed.tempFolder('snapshot'), 'limits.json');
  pack(
    'one-server.json',
    JSON.stringify(await addSampleData(server.api, createLimiter, snapshotFile)),
  );
  pack('sdk-snapshot.json', readFileSync(snapshotFile));
  const signedIn = { SPILLWAY_URL: server.url, SPILLWAY_TOKEN: server.adminToken };
  pack('export.yaml', spillway(['export'], signedIn));
  pack('overrides.csv', spillway(['overrides', 'export', 'api'], signedIn));
  await server.stop();
  pack(
    'data-folder.tar',
    outputOf('tar', ['--create', '--numeric-owner', '--directory', dataDir, '.']),
  );
  spillway(['backup', path('backup.gz')], { SPILLWAY_DATA_DIR: dataDir, ...SAMPLE_ENVIRONMENT });
}

async function recordReplicas() {
  const [databaseUrl, redis] = await Promise.all([testbed.freshDatabase(), testbed.startRedis()]);
  const server = await testbed.startServer({
    checkout,
    databaseUrl,
    redisUrl: redis.url,
    env: SAMPLE_ENVIRONMENT,
  });
  pack('replicas.json', JSON.stringify(await addSampleData(server.api, createLimiter)));
  await server.stop();
  await redis.stop();
  copyFileSync(redis.dumpFile, path('redis.rdb'));
  const dump = outputOf(testbed.programPath('pg_dump'), ['--inserts', '--no-owner', databaseUrl]);
  // Without psql's own commands, any client can load it.
  pack('database.sql', String(dump).replaceAll(/^\\(un)?restrict \w+$/gm, ''));
}

function recordExamples() {
  const manual = readdirSync(join(checkout, 'docs')).filter((name) => name.endsWith('.md'));
  const pages = ['README.md', 'libs/sdk/README.md', ...manual.map((name) => `docs/${name}`)];
  pack(
    'examples.json',
    JSON.stringify(pages.flatMap((page) => codeBlocks(page, '\\w+', checkout))),
  );
}

rmSync(path('.'), { recursive: true, force: true });
mkdirSync(path('.'), { recursive: true });
await recordOneServer();
await recordReplicas();
recordExamples();
console.log(`Wrote ${path('.')}`);
