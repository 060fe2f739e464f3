import { expect, test } from 'vitest';
import { describeFault, labelOf, withLabels } from './field-names';

test.each([
  ['capacity', 'Capacity'],
  ['maxWait', 'Longest wait'],
  ['channelIds.0', 'Channels'],
  ['timeZone', 'Time zone'],
  ['parent.policy', 'Parent policy'],
  ['plans.pro.capacity', 'Capacity of plan pro'],
  ['plans.v1.2.refill', 'Refill of plan v1.2'],
  ['plans.maxWait', 'Plan maxWait'],
  ['costs.search', 'Cost search'],
  ['constructor', 'Constructor'],
  ['', ''],
])('the field %s is called "%s"', (path, label) => {
  expect(labelOf(path)).toBe(label);
});

test.each([
  ['in a policy with secretKeys, whose', 'in a policy with “Keys are credentials”, whose'],
  ['or set ignoreUnknownColumns', 'or set “Ignore other columns”'],
  ['or set dateOrder to "dmy" or "mdy"', 'or set “Date order”'],
  ['or set decimal to "point" or "comma"', 'or set “Decimal mark”'],
  ['Set timeZone for another', 'Set “Time zone” for another'],
  ['"maxWait" and "a \\" set decimal" are keys', '"maxWait" and "a \\" set decimal" are keys'],
  ['is not an iPhone', 'is not an iPhone'],
])('the message %s reads: %s', (message, shown) => {
  expect(withLabels(message)).toBe(shown);
});

test('a fault in a file keeps the names that the file uses', () => {
  const message = 'cannot go with secretKeys, or set timeZone';
  expect(describeFault({ field: 'expiresAt', message, line: 3 })).toBe(
    'expiresAt cannot go with secretKeys, or set “Time zone”',
  );
});
