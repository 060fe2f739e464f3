// Stores this version's data for stored-data.slow.test.ts. After `npm run build`, once for each release:
//   npx tsx apps/e2e/src/operations/testing/make-fixture.ts
import { REPOSITORY_ROOT, run, startServer } from '@spillway/testbed';
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { command } from './commands';
import { addSampleData, readLastingData } from './sample-data';

const server = await startServer();
const viewerToken = await addSampleData(server.api);
const answers = await readLastingData(server.api);
const stem = join(import.meta.dirname, '../fixtures', (await server.api.get('/session')).version);
await server.stop();

const { code, output } = await command(['backup', `${stem}.backup.gz`], {
  SPILLWAY_DATA_DIR: server.dataDir,
});
assert.equal(code, 0, output);
const embeddedPostgres = readFileSync(join(server.dataDir, 'postgres/PG_VERSION'), 'utf8').trim();
writeFileSync(`${stem}.json`, JSON.stringify({ embeddedPostgres, viewerToken, answers }));
await run(join(REPOSITORY_ROOT, 'node_modules/.bin/prettier'), ['--write', `${stem}.json`]);
console.log(`Wrote ${stem}.backup.gz and ${stem}.json`);
