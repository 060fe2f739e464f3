import { REPOSITORY_ROOT } from '@spillway/testbed';
import { join } from 'node:path';
import { rolldown } from 'rolldown';
import { expect, it } from 'vitest';
import { inWorker, Problem } from './platform';
import type { mergeDays } from './usage/statements/merge-days.task';

it('loads neither Nest nor a database driver into a worker', async () => {
  const packages = new Set<string>();
  const bundle = await rolldown({
    input: join(import.meta.dirname, 'worker-tasks.ts'),
    platform: 'node',
    tsconfig: join(REPOSITORY_ROOT, 'tsconfig.json'),
    external: (id) => !/^([./]|@spillway\/)/.test(id) && packages.add(id).has(id),
  });
  await bundle.generate();
  expect(packages).toContain('birpc');
  expect([...packages].filter((name) => /^(@nestjs|@prisma|pg$)/.test(name))).toEqual([]);
});

it("fails a task with the main thread's own error, and runs the next", async () => {
  const merge = (nextRows: () => Promise<[]>) =>
    inWorker<typeof mergeDays>('mergeDays', undefined, {
      nextRows,
      timeZoneOf: async () => undefined,
      billingAnchorsOf: async () => [],
    });
  const problem = new Problem(503, 'The database is away');
  await expect(merge(() => Promise.reject(problem))).rejects.toBe(problem);
  expect(await merge(async () => [])).toEqual([]);
});
