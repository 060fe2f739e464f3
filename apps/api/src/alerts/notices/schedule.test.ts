import { expect, it } from 'vitest';
import { isClosingDue, whatIsDue } from './schedule';
import { differenceOf, type RuleHeading, type NotifiedStatus } from './thread';

const heading: RuleHeading = { id: 'r', name: 'R', kind: 'rejections', severity: 'warning' };
const group = { audible: 3, firstFiredAtMs: 0, lastFiredAtMs: 0 };
const cadence = { groupEveryMs: 60e3, repeatEveryMs: 3600e3, renewEveryMs: undefined };

/** A letter is an alert: a capital one fires, and a small one is silenced. */
const statuses = (letters: string) =>
  [...letters].map((letter): [string, NotifiedStatus] => [
    letter.toUpperCase(),
    letter < 'a' ? 'firing' : 'silenced',
  ]);

function progress(was: string, is: string, { isLost = false, severity = heading.severity } = {}) {
  const alerts = Object.fromEntries(statuses(was));
  const told = { heading, isOpen: was !== '', alerts, endedIds: [], formerHeadings: [] };
  const difference = differenceOf(told, { ...heading, severity }, new Map(statuses(is)));
  return { told, difference, isLost, sentAtMs: 0 };
}

it.each([
  ['a group that has just begun waits', group, undefined, 0, undefined],
  ['a group that stopped growing is announced', group, undefined, 5, 'update'],
  ['a growing group waits', { ...group, lastFiredAtMs: 10e3 }, undefined, 10, undefined],
  ['but not for long', { ...group, lastFiredAtMs: 15e3 }, undefined, 15, 'update'],
  ['a change waits for groupEvery', group, progress('A', 'AB'), 59, undefined],
  ['and is then sent', group, progress('A', 'AB'), 60, 'update'],
  ['as is the end of one alert', group, progress('AB', 'A'), 60, 'update'],
  ['and of a silence', group, progress('Ab', 'AB'), 60, 'update'],
  ['a silence is no news', group, progress('AB', 'Ab'), 60, undefined],
  ['nor is what ends under it', group, progress('Ab', 'A'), 60, undefined],
  ['no change, no message', group, progress('A', 'A'), 3599, undefined],
  ['until repeatEvery', group, progress('A', 'A'), 3600, 'update'],
  ['a lost message is made good', group, progress('A', 'A', { isLost: true }), 1, 'update'],
  ['a new severity is told', group, progress('A', 'A', { severity: 'critical' }), 1, 'update'],
])('%s', (_, outline, last, second, due) => {
  expect(whatIsDue(outline, last, { ...cadence, nowMs: second * 1000 })).toBe(due);
});

it('renews an unchanged group for a receiver that would forget it', () => {
  const dueAt = (nowMs: number) =>
    whatIsDue(group, progress('A', 'A'), { ...cadence, renewEveryMs: 60e3, nowMs });
  expect([dueAt(59e3), dueAt(60e3)]).toEqual([undefined, 'renewal']);
});

it.each([
  ['its only alert ends', 'A', '', true],
  ['it ends beside one that was never heard of', 'B', 'a', true],
  ['the last audible one ends', 'aB', 'a', true],
  ['its only alert is silenced', 'A', 'a', false],
  ['one of two silenced alerts ends', 'ab', 'a', false],
  ['the last silenced alert that it heard of ends', 'a', 'c', true],
  ['it is closed already', '', 'a', false],
])('an incident, when %s (%s to %s), closes: %s', (_, was, is, closes) => {
  expect(isClosingDue(progress(was, is))).toBe(closes);
});
