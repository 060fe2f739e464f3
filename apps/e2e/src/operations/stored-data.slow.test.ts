import { ApiClient, startServer, tempFolder } from '@spillway/testbed';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { command } from './testing/commands';
import { readLastingData, SAMPLE_USER } from './testing/sample-data';

const FIXTURES = join(import.meta.dirname, 'fixtures');
const versions = readdirSync(FIXTURES).flatMap((file) => /^(.*)\.json$/.exec(file)?.[1] ?? []);

it.each(versions)(
  'opens the data that version %s stored',
  { timeout: 180_000 },
  async (version) => {
    const stored = JSON.parse(readFileSync(join(FIXTURES, `${version}.json`), 'utf8'));
    const dataDir = tempFolder('data');
    const restored = await command(['restore', join(FIXTURES, `${version}.backup.gz`)], {
      SPILLWAY_DATA_DIR: dataDir,
    });
    expect(restored).toMatchObject({ code: 0, output: expect.stringContaining('Restored') });
    expect(
      readFileSync(join(dataDir, 'postgres/PG_VERSION'), 'utf8').trim(),
      "PGlite with another major version of PostgreSQL cannot open users' data folders",
    ).toBe(stored.embeddedPostgres);

    const server = await startServer({ dataDir });
    onTestFinished(async () => void (await server.stop()));
    expect(await readLastingData(server.api)).toMatchObject(stored.answers);
    expect((await new ApiClient(server.url, stored.viewerToken).get('/session')).role).toBe(
      'viewer',
    );
    expect((await new ApiClient(server.url).post('/session', SAMPLE_USER)).role).toBe('admin');
    await server.api.patch('/policies/api', { capacity: 4 });
  },
);
