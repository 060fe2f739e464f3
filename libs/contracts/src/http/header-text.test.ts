import fc from 'fast-check';
import { expect, it } from 'vitest';
import { headerText } from './header-text';

it('reads any text back from its UTF-8 bytes', () => {
  fc.assert(
    fc.property(fc.string({ unit: 'binary' }), (text) => {
      expect(headerText(Buffer.from(text).toString('latin1'))).toBe(text);
    }),
    { seed: 1, examples: [['\ufeffacme']] },
  );
});

// The low bytes of the last one would be valid UTF-8.
it.each(['acme', '', 'müller', 'café', '東京', 'Ã\u01bc'])('leaves %j alone', (text) => {
  expect(headerText(text)).toBe(text);
});

it('takes a missing header in either spelling', () => {
  expect([headerText(null), headerText(undefined)]).toEqual([undefined, undefined]);
});
