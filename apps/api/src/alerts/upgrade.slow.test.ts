import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { expect, it, onTestFinished, vi } from 'vitest';
import { Database, Settings } from '../platform';
import { restoreBackup } from '../platform/backup/restore-backup';
import { TestApi } from '../testing';
import { emptyDatabase } from '../testing/databases';
import { startReceiver } from './testing/receivers';
import { rejecting, startScenario } from './testing/scenario';

/*
 * Written by release 0.1.0. Each name is a policy, a rule and a webhook, and "acme" fired on each:
 *   open     still fires, and the webhook knows
 *   stuck    has recovered while the silenced "hushed" fires on, and the webhook was never told
 *   waiting  fires with "hushed", which was silenced while their message waited for a retry
 *   closing  has recovered, and that message waits for a retry
 *   deleted  the same, but its rule was deleted, and has a silence
 */
const BACKUP = join(import.meta.dirname, 'testing/fixtures/0.1.0.backup.gz');

it('carries on the incidents that release 0.1.0 left open, and closes each', async () => {
  const { createdAt } = JSON.parse(String(gunzipSync(readFileSync(BACKUP))).split('\n')[0]!);
  vi.useFakeTimers({ toFake: ['Date'], shouldAdvanceTime: true, now: Date.parse(createdAt) });
  onTestFinished(() => void vi.useRealTimers());
  const { url, received } = await startReceiver();
  const environment = await emptyDatabase('embedded');
  const database = await Database.open(new Settings(environment));
  await restoreBackup(database, BACKUP);
  await database.query(
    `UPDATE alert_channels SET config = config || jsonb_build_object('url', $1::text)`,
    [url],
  );
  await database.close();
  const api = await new TestApi().start(environment);
  onTestFinished(() => api.stop());
  const { pass, report } = await startScenario(api);
  const news = () =>
    received
      .splice(0)
      .map(({ json }) => json.data.title as string)
      .sort();

  await pass(40, () => report([rejecting('hushed', 5)], 1, { policy: 'stuck' }));
  expect(news()).toEqual([
    '[Closed] deleted: key "acme" on deleted',
    '[Firing] waiting: key "acme" on waiting',
    '[Resolved] closing: key "acme" on closing',
    '[Resolved] stuck: key "acme" on stuck',
  ]);

  vi.setSystemTime(Date.now() + 3_600_000);
  await pass(40);
  expect(received.map(({ body }) => body).join()).not.toContain('hushed');
  expect(news()).toEqual([
    '[Resolved] open: key "acme" on open',
    '[Resolved] waiting: 2 keys on waiting',
  ]);
  expect(await api.database.query('SELECT FROM alert_threads')).toEqual([]);

  const { id } = await api.post('/alert-rules', {
    name: 'deleted',
    kind: 'rejections',
    threshold: 1,
  });
  expect((await api.get('/silences')).items[0].ruleId).toBe(id);
});
