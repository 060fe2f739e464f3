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
  expect(tested.size).toBe(9);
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
