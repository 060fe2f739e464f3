import { expect, it, onTestFinished } from 'vitest';
import { Database, Settings } from '../../platform';
import { migrate, shippedMigrations } from '../../platform/database/migrations';
import { TestApi, describeOnEachDatabase, emptyDatabase } from '../../testing';
import { policySchema } from '@spillway/contracts';

describeOnEachDatabase('policies stored before concurrencyScope', (kind) => {
  it('go on counting maxConcurrent in each instance, in the change log too', async () => {
    const environment = await emptyDatabase(kind);
    const database = await Database.open(new Settings(environment));
    const shipped = shippedMigrations();
    const earlier = shipped.slice(
      0,
      shipped.findIndex(({ name }) => name.endsWith('_scheduling')),
    );
    await database.sqlTransaction((sql) => migrate(sql, earlier));

    const limit = { capacity: 5, refill: 1 };
    const keyedBy = 'nul \0, surrogate \ud800, text \\u0000';
    const [stored, logged, plain] = [
      { name: 'stored', ...limit, maxConcurrent: 2 },
      { name: 'logged', ...limit, maxConcurrent: 3, keyedBy },
      { name: 'plain', ...limit, costs: { maxConcurrent: 4 } },
    ].map((policy) => policySchema.parse(policy));
    await database.query(`INSERT INTO policies VALUES ($1, $2, 1, now(), 1, now())`, [
      'stored',
      JSON.stringify(stored),
    ]);
    await database.query(`INSERT INTO checkpoint (version, parts) VALUES (1, 0)`);
    await database.query(`INSERT INTO change_head (version) VALUES (2)`);
    for (const [at, created] of [[stored!], [logged!, plain!]].entries()) {
      const policies = created.map((after) => ({
        name: after.name,
        before: null,
        after,
        partCount: 0,
      }));
      await database.query(
        `INSERT INTO changes (version, id, at, content) VALUES ($1, gen_random_uuid(), now(), $2)`,
        [at + 1, JSON.stringify({ policies, items: [] })],
      );
    }
    await database.close();

    const api = await new TestApi().start(environment);
    onTestFinished(() => api.stop());
    expect(await api.get('/policies/stored')).toMatchObject({
      ...stored,
      concurrencyScope: 'instance',
    });
    expect(await api.get('/policies/logged')).toMatchObject({
      ...logged,
      concurrencyScope: 'instance',
    });
    const untouched = await api.get('/policies/plain');
    expect([untouched.costs, untouched.concurrencyScope]).toEqual([plain!.costs, undefined]);
  });
});
