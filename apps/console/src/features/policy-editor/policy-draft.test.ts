import { policySchema } from '@spillway/contracts';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { BLANK_DRAFT, draftOfPolicy, mergeDrafts, patchBetween, parseDraft } from './policy-draft';

const tokens = fc.integer({ min: 1, max: 1e12 });
const label = fc.constantFrom('free', 'pro', 'eu.pro', 'constructor', '7');
const duration = fc.constantFrom('1s', '250ms', '10m', '30d');

const policies = fc
  .record(
    {
      capacity: tokens,
      refill: fc.nat(),
      per: duration,
      keyedBy: fc.string({ minLength: 1 }),
      scope: fc.constantFrom('fleet', 'instance'),
      mode: fc.constantFrom('enforce', 'shadow', 'off'),
      whenEmpty: fc.constantFrom('reject', 'wait'),
      maxWait: duration,
      maxQueue: fc.nat(1000),
      maxConcurrent: fc.integer({ min: 1 }),
      secretKeys: fc.boolean(),
      parent: fc.record({ policy: fc.constant('org'), key: fc.string({ minLength: 1 }) }),
      costs: fc.dictionary(label, fc.constantFrom(0, 1)),
      plans: fc.dictionary(
        label,
        fc.record({ capacity: fc.nat(), refill: fc.nat(), per: duration }, { requiredKeys: [] }),
      ),
    },
    { requiredKeys: ['capacity', 'refill'] },
  )
  .map((fields) => policySchema.parse({ name: 'api', ...fields }));

const draft = (fields: object) =>
  draftOfPolicy(policySchema.parse({ name: 'api', capacity: 10, refill: 5, ...fields }));

describe('a draft', () => {
  test('that is not edited is the policy it came from', () => {
    fc.assert(
      fc.property(policies, (policy) => {
        expect(JSON.stringify(parseDraft(draftOfPolicy(policy), policy).policy)).toBe(
          JSON.stringify(policy),
        );
      }),
      { seed: 1 },
    );
  });

  test('of a quota leaves out the rates that were typed before', () => {
    const { policy } = parseDraft({
      ...draft({ plans: { pro: { capacity: 50, refill: 9 } } }),
      resets: 'day',
    });
    expect(JSON.parse(JSON.stringify(policy))).toMatchObject({
      resets: 'day',
      plans: { pro: { capacity: 50 } },
    });
    expect(policy!.refill).toBeUndefined();
  });

  test.each([
    [{ capacity: '' }, 'capacity'],
    [{ capacity: '1,5' }, 'capacity'],
    [{ capacity: '1.000' }, 'capacity'],
    [{ capacity: '0x10' }, 'capacity'],
    [{ refill: 'ten' }, 'refill'],
    [{ per: '60' }, 'per'],
    [{ per: '' }, 'per'],
    [{ maxConcurrent: '0' }, 'maxConcurrent'],
    [{ costs: [{ name: 'report', tokens: '41' }] }, 'costs.report'],
    [{ costs: [{ name: '__proto__', tokens: '1' }] }, 'costs.__proto__.name'],
    [
      {
        costs: [
          { name: 'a', tokens: '1' },
          { name: 'a', tokens: '2' },
        ],
      },
      'costs.a.name',
    ],
  ])('with %j is refused at %s', (typed, field) => {
    const { policy, faults } = parseDraft({ ...BLANK_DRAFT, name: 'api', ...typed });
    expect(policy).toBeUndefined();
    expect(faults.map((fault) => fault.field)).toEqual([field]);
  });
});

test('merging keeps both people’s edits, down to one field of one plan', () => {
  const base = draft({ plans: { free: { capacity: 1 }, pro: { capacity: 2 }, old: {}, gone: {} } });
  const mine = draft({
    capacity: 99,
    plans: { free: { capacity: 1 }, pro: { capacity: 20 }, gone: {}, mine: {} },
  });
  const theirs = draft({
    refill: 7,
    plans: { free: { capacity: 3 }, pro: { capacity: 2, refill: 8 }, old: {}, theirs: {} },
  });
  expect(mergeDrafts(base, mine, theirs)).toEqual(
    draft({
      capacity: 99,
      refill: 7,
      plans: { free: { capacity: 3 }, pro: { capacity: 20, refill: 8 }, mine: {}, theirs: {} },
    }),
  );
});

test('a patch names what changed, and removes with null', () => {
  const before = { capacity: 1, refill: 2, plans: { old: {}, pro: { capacity: 5, refill: 6 } } };
  const after = {
    capacity: 1,
    refill: undefined,
    resets: 'day',
    plans: { pro: { capacity: 5 }, added: {} },
  };
  expect(patchBetween(before, after)).toStrictEqual({
    refill: null,
    resets: 'day',
    plans: { old: null, pro: { refill: null }, added: {} },
  });
});
