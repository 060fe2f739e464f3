import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { expect, it, onTestFinished, vi } from 'vitest';
import { Database, Settings } from '../platform';
import { restoreBackup } from '../platform/backup/restore-backup';
import { describeOnEachDatabase } from '../testing';
import { emptyDatabase } from '../testing/databases';
import { TestApi } from '../testing/test-api';
import { compareText } from './compare-text';
import { beforeAndAfterRollup, frame, Reporter, row, thisSecond } from './testing/reporter';

// Made by the real release, with fixtures/record.mjs.
const fixture = (ending: string) => join(import.meta.dirname, `testing/fixtures/0.1.0.${ending}`);
const { recordedAtMs, answers } = JSON.parse(
  gunzipSync(readFileSync(fixture('answers.gz'))).toString(),
);

const idOf = ({ policy, key }: any) => `${policy} ${key}`;

/** Without what depends on the moment of asking, or on how that release widened a range to its steps. */
function lasting(answer: unknown) {
  const LEFT_OUT = ['from', 'to', 'sparkline', 'sparklines'];
  return JSON.parse(JSON.stringify(answer), (name, value) => {
    if (name === 'series') return value.filter((point: any) => point.admitted > 0);
    // The database orders equals by their bytes, which differs for half a surrogate pair.
    if (name === 'items') return value.toSorted((a: any, b: any) => compareText(idOf(a), idOf(b)));
    return LEFT_OUT.includes(name) ? undefined : value;
  });
}

describeOnEachDatabase('Usage that release 0.1.0 stored', (kind) => {
  it('gives the same answers, wherever it lies, gives statements their past, and can be added to', async () => {
    vi.useFakeTimers({ toFake: ['Date'], now: recordedAtMs });
    onTestFinished(() => void vi.useRealTimers());
    const environment = await emptyDatabase(kind);
    const database = await Database.open(new Settings(environment));
    await restoreBackup(database, fixture('backup.gz'));
    const [stored] = await database.query(
      `SELECT (SELECT count(*)::int FROM usage_pages WHERE format = 1) AS pages,
              (SELECT count(*)::int FROM usage_journal WHERE format = 1) AS journal`,
    );
    expect(Math.min(...(Object.values(stored!) as number[]))).toBeGreaterThan(0);
    await database.close();
    const api = await new TestApi().start(environment);
    onTestFinished(() => api.stop());

    await beforeAndAfterRollup(api, async () => {
      for (const [path, answer] of Object.entries(answers))
        expect(lasting(await api.get(path)), path).toMatchObject(lasting(answer));
    });

    await api.patch('/policies/llm', { perCustomer: true });
    const { items, missing } = await api.get(
      `/statements?from=${new Date(recordedAtMs - 28 * 86_400_000).toISOString().slice(0, 10)}`,
    );
    const keys = await api.get('/policies/llm/usage/keys?window=30d');
    const billed = ({ key, admitted, admittedTokens, rejected }: any) => [
      key,
      [admitted, admittedTokens, rejected],
    ];
    expect(items).toHaveLength(7);
    expect(Object.fromEntries(items.map(billed))).toEqual(
      Object.fromEntries(keys.items.map(billed)),
    );
    expect(missing).toMatchObject([
      { kind: 'unnamed', counts: { admitted: keys.folded.admitted } },
    ]);

    const usage = () => api.get('/policies/api/usage?window=30d&key=acme');
    const { totals } = await usage();
    const paused = row('acme', 1, 0, { rejected: { paused: 2 } });
    await new Reporter(api).send(frame('api', thisSecond() - 300, [paused]));
    await beforeAndAfterRollup(api, async () =>
      expect((await usage()).totals).toMatchObject({
        admitted: totals.admitted + 1,
        rejectedBy: { ...totals.rejectedBy, paused: 2 },
      }),
    );
  });
});
