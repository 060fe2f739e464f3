import { expect, it } from 'vitest';
import { ConfigDocument, LayeredConfig } from './config-file';

const BASE = `policies:
  api:
    capacity: 40
    refill: 20
    plans: { pro: { capacity: 400, refill: 200 }, trial: {} }
    overrides:
      - { key: a, plan: pro }
      - { key: b, capacity: 1 }
      - { key: a, match: prefix, capacity: 2 }
  debug: { capacity: 1, refill: 1 }
alertRules:
  - { name: Many, threshold: 100, channels: [chat] }
  - { name: Other }
`;
const PRODUCTION = `policies:
  debug: null
  api:
    capacity: 80
    plans: { pro: { capacity: 800 }, trial: null }
    overrides:
      - { key: a, capacity: 9 }
alertRules:
  - { name: Many, threshold: 5 }
`;
const layered = (production = PRODUCTION) =>
  new LayeredConfig(
    Object.entries({ 'base.yaml': BASE, 'production.yaml': production }).map(
      ([name, text]) => new ConfigDocument(name, Buffer.from(text)),
    ),
  );

it('merges fields, removes what is null, and replaces list entries whole', () => {
  expect(layered().value).toEqual({
    policies: {
      api: {
        capacity: 80,
        refill: 20,
        plans: { pro: { capacity: 800, refill: 200 } },
        overrides: [
          { key: 'b', capacity: 1 },
          { key: 'a', match: 'prefix', capacity: 2 },
          { key: 'a', capacity: 9 },
        ],
      },
    },
    alertRules: [{ name: 'Other' }, { name: 'Many', threshold: 5 }],
  });
});

// Or a template that rendered nothing would have `--prune` delete the policy.
it('removes nothing for a name that is left empty', () => {
  expect(layered('policies:\n  api:\n').value).toEqual(layered('{}').value);
});

it.each([
  ['policies.api.capacity', 'production.yaml:4'],
  ['policies.api.refill', 'base.yaml:4'],
  ['policies.api.plans.pro.refill', 'base.yaml:5'],
  ['policies.api.overrides.0.capacity', 'base.yaml:8'],
  ['policies.api.overrides.2.capacity', 'production.yaml:7'],
  ['alertRules.0.kind', 'base.yaml:13'],
  ['alertRules.Many.threshold', 'production.yaml:9'],
])('places a fault of %s at %s', (field, place) => {
  const [{ file, line }] = layered().withLines([{ field, message: '' }]) as [any];
  expect(`${file}:${line}`).toBe(place);
});
