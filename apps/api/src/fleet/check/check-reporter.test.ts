import { policySchema, reportSchema, type Report } from '@spillway/contracts';
import * as digests from '@spillway/contracts/keys';
import { Engine } from '@spillway/engine';
import { expect, it, vi } from 'vitest';
import { CheckReporter } from './check-reporter';

it('holds a bounded backlog while the database is down, and then stores exact totals', async () => {
  const SECONDS = 130_000;
  let nowUs = 0;
  const clock = { calendar: { epochOffsetUs: 0 }, nowUs: () => nowUs, followWallClock() {} };
  let recover!: () => void;
  const recovered = new Promise<void>((resolve) => (recover = resolve));
  const stored: Report[] = [];
  const intake = {
    accept: (_: unknown, report: Report) => recovered.then(() => stored.push(report)),
  };
  const warn = vi.fn();
  const parts = [{ id: 'r' }, intake, clock, { warn }];
  const reporter = new CheckReporter(
    ...(parts as unknown as ConstructorParameters<typeof CheckReporter>),
  );
  const engine = new Engine({
    clock,
    timers: { setTimeout: () => ({}), clearTimeout() {} },
    digests,
    maxKeys: 10,
    declared: [policySchema.parse({ name: 'api', capacity: 1, refill: 1 })],
    onFrame: (frame) => reporter.add(frame),
  });
  for (; nowUs < SECONDS * 1e6; nowUs += 1e6) engine.takeNow(engine.policies.declared('api'), 'k');
  engine.policies.closeFrames();

  recover();
  await reporter.send();
  const frames = stored.flatMap((report) => reportSchema.parse(report).frames);
  const rows = frames.flatMap(({ keys, other }) => [...keys, other]);
  expect(rows.length).toBeLessThanOrEqual(100_000 + stored.length);
  expect(rows.reduce((sum, row) => sum + (row?.admitted ?? 0), 0)).toBe(SECONDS);
  expect(frames.reduce((sum, frame) => sum + (frame.remoteDecisions ?? 0), 0)).toBe(SECONDS);
  expect(warn).toHaveBeenCalledOnce();
});
