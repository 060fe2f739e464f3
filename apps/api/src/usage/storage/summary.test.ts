import { expect, it } from 'vitest';
import type { Cell } from './cell';
import { Summary } from './summary';

function labelOf(...cells: [label: string, second: number, empty: boolean][]) {
  const summary = new Summary();
  for (const [label, second, empty] of cells) {
    const cell: Cell = {
      second,
      empty,
      summed: false,
      exhausted: false,
      label: () => label,
      addTo: (tally) => tally,
    };
    summary.add(cell);
  }
  return summary.label;
}

it('keeps the label of the latest calls, or any label if there were no calls', () => {
  expect(labelOf(['late', 9, false], ['early', 5, false], ['idle', 10, true])).toBe('late');
  expect(labelOf(['idle', 10, true], ['', 5, false])).toBe('');
  expect(labelOf(['idle', 10, true])).toBe('idle');
});
