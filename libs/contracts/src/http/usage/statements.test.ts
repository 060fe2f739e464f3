import { expect, it } from 'vitest';
import { gapsInWords, type StatementGap } from './statements';

it('says a gap that policies share once, and each count of calls by itself', () => {
  const counts = { admitted: 2, admittedTokens: 2, rejected: 0 };
  const missing = ['api', 'exports'].flatMap((policy): StatementGap[] => [
    { policy, kind: 'unreported', message: 'An instance stopped.' },
    { policy, kind: 'unnamed', message: '2 calls have no key.', counts },
  ]);
  expect(gapsInWords(missing)).toEqual([
    'api, exports: An instance stopped.',
    'api: 2 calls have no key.',
    'exports: 2 calls have no key.',
  ]);
});
