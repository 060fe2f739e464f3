import { expect, test } from 'vitest';
import { rulesInWords } from './rules-in-words';

test('counts quota rules too', () => {
  expect(rulesInWords([{ kind: 'exhausted' }])).toBe('One rule is checked every few seconds.');
  expect(rulesInWords([{ kind: 'exhausted' }, { kind: 'quota' }])).toBe(
    '2 rules are checked every few seconds. The quota rule only announces, and never fires.',
  );
});
