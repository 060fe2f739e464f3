import fc from 'fast-check';
import { expect, it } from 'vitest';
import { noticeAbout, resolutionOf } from '../testing/notices';
import { plainTextOf, quote, titleOf } from './wording';

it('names the key, what happened, its limit, the diagnosis and its page', () => {
  const notice = noticeAbout(['acme']);
  expect(titleOf(notice)).toBe('[Firing] Many rejections: key "acme" on api');
  expect(plainTextOf(notice).split('\n')).toEqual([
    'Key "acme": 76 of 100 calls rejected in 5 minutes.',
    'Limit: 20 a second, bursts of up to 40.',
    'The burst is too small.',
    'Suggested limit: 20 a second, bursts of up to 90.',
    'https://limits.example/key/?policy=api&key=acme',
    '',
    'All alerts: https://limits.example/alerts/',
  ]);
});

it('counts the keys that it does not name', () => {
  const notice = noticeAbout(['a', 'b'], { firing: 5000, resolved: 1 });
  expect(titleOf(notice)).toBe('[Firing] Many rejections: 5,000 keys on api');
  expect(plainTextOf(notice)).toContain('4,998 keys.\nEnded since the last message: 1 key.');
});

it('says "Resolved" only of recovery', () => {
  const recovered = resolutionOf('acme');
  const closed = { ...recovered, recovered: false };
  expect(titleOf(recovered)).toMatch(/^\[Resolved\]/);
  expect(titleOf(closed)).toMatch(/^\[Closed\]/);
});

it('quotes any key as one short line of visible, well-formed text', () => {
  const unit = fc.integer({ min: 0, max: 0xffff }).map((code) => String.fromCharCode(code));
  const marks = fc.constantFrom('\0', '\n', '\u202e', '\u2028', '\u0085', '😀');
  fc.assert(
    fc.property(fc.string({ unit: fc.oneof(unit, marks), maxLength: 512, size: 'max' }), (key) => {
      expect(quote(key)).toMatch(/^"[^\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]{0,120}"$/u);
    }),
    { seed: 3 },
  );
});
