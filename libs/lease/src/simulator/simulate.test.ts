import { expect, it } from 'vitest';
import { applyAsk } from '../ledger/apply-ask';
import { runScenario, simulate } from './simulate';

const SEEDS = 60;

it(`keeps every promise over ${SEEDS} seeds`, { timeout: 300_000 }, () => {
  const tested = new Set<string>();
  for (let seed = 1; seed <= SEEDS; seed++) {
    const { breaches, checked } = simulate(seed).findings;
    for (const promise of checked) tested.add(promise);
    expect(breaches, `npm run simulate -- --from ${seed} --seeds 1`).toEqual([]);
  }
  expect(tested.size).toBeGreaterThanOrEqual(8);
});

it('decides a long tail of keys in process, on replicas', () => {
  const { breaches, checked } = runScenario({
    ...{ instances: 10, replicas: 3, limit: { capacity: 200, refill: 100, perMs: 1000 } },
    ...{ pressure: 0.6, willWait: false, faults: 0, deploys: 0 },
    load: { shape: 'even', callsPerSecond: 60, spanUs: 10e6, keys: 1000 },
  });
  expect(breaches).toEqual([]);
  expect(checked).toContain('decided in process');
});

it('gives the same run for the same seed', () => {
  const answersOf = (seed: number) => {
    const answers: unknown[] = [];
    simulate(seed, (...args) => {
      const result = applyAsk(...args);
      answers.push([args[2].nowUs, result.answer]);
      return result;
    });
    return answers;
  };
  expect(answersOf(7).length).toBeGreaterThan(100);
  expect(answersOf(7)).toEqual(answersOf(7));
});
