import { ConfigDocument } from '@spillway/contracts/config-file';
import { describe, expect, it } from 'vitest';
import type { TestApi } from '../../testing';
import { csvOfCustomers, newPolicy, refusal } from './calls';

export function fileCases(api: TestApi) {
  describe('an import', () => {
    it.each([
      ['1582919999999999871', '1.58292E+18'],
      ['1582919999999999871', '1582919999999990000'],
      ['007', '7'],
    ])('does not prune %s, which a spreadsheet saved as %s', async (real, saved) => {
      const { path } = await newPolicy(api);
      const upload = `${path}/overrides/import?prune=true`;
      await api.post(upload, `key,capacity\n${real},1`);
      const { status, body } = await api.request('POST', upload, {
        body: `key,capacity\n${saved},1`,
      });
      expect([status, body.errors]).toMatchObject([400, [{ line: 2, field: 'key' }]]);
      expect(await api.post(upload, `key,capacity\n${real},1\n${saved},1`)).toMatchObject({
        created: 1,
        deleted: 0,
      });
    });

    it.each([60, 1060])('counts each of %i rows that have ended', async (count) => {
      const { path } = await newPolicy(api);
      const rows = Array.from({ length: count }, (_, index) => `c${index},1,2001-01-01T00:00Z`);
      const { ended, change } = await api.post(
        `${path}/overrides/import`,
        ['key,capacity,expiresAt', ...rows, ' pad,1,'].join('\n'),
      );
      expect(ended).toBe(count);
      expect(change.warnings.map(({ line, message }: any) => line ?? message)).toEqual([
        ...rows.slice(0, 1000).map((_, index) => index + 2),
        count + 2,
        ...(count > 1000 ? [expect.stringContaining('60 more rows')] : []),
      ]);
    });

    it('reads a number with an exponent as having no groups', async () => {
      const { path } = await newPolicy(api);
      const { changes } = await api.post(`${path}/overrides/import`, 'key,capacity\na,1.500E+03');
      expect(changes[0].after.capacity).toBe(1500);
    });

    it('lists removals and changes before any number of additions', async () => {
      const { path } = await newPolicy(api);
      const upload = `${path}/overrides/import?prune=true`;
      await api.post(upload, 'key,capacity\nx,1\ny,1\nz,1');
      const { changes, change } = await api.post(
        `${upload}&dryRun=true`,
        `${csvOfCustomers(1500, 1)}\nx,2\ny,2`,
      );
      expect(changes.slice(0, 4).map(({ before, after }: any) => (after ?? before).key)).toEqual([
        'z',
        'x',
        'y',
        'c0',
      ]);
      expect(change.effects.slice(0, 4).map(({ name }: any) => name)).toEqual([
        'z',
        'x',
        'y',
        'c0',
      ]);
    });
  });

  describe('a config file from a template', () => {
    const valueOf = (yaml: string) => new ConfigDocument('limits.yaml', Buffer.from(yaml)).value;

    it('is read as the clean file is', async () => {
      const { name } = await newPolicy(api);
      const clean = `
        policies:
          ${name}:
            { capacity: 5000, refill: 1000000, maxQueue: 0, secretKeys: false, costs: { big: 10 },
              plans: { pro: { capacity: 9000 } }, overrides: [{ key: '007', capacity: 70 }] }
        alertRules:
          - { name: ${name}, policy: ${name}, kind: rejections, threshold: 100, window: 5m }`;
      const templated = `
        x-common: &common
          refill: "1e+06"
          maxQueue: "0"
          secretKeys: "False"
        policies:
          ${name}:
            <<: *common
            capacity: "5000"
            costs: { big: '10' }
            plans: { pro: { capacity: "9000" } }
            overrides: [{ key: "007", capacity: "70" }]
        alertRules:
          - { name: ${name}, policy: ${name}, kind: rejections, threshold: "100", window: 5m }`;
      const [first, second] = await Promise.all(
        [clean, templated].map((yaml) => api.post('/config/apply?dryRun=true', valueOf(yaml))),
      );
      expect(first.items).toHaveLength(2);
      expect(second).toEqual(first);
    });

    it.each(['"1.000"', '"1,5"', '""', '"0x10"', '"1.5"'])(
      'does not guess at the number %s',
      async (text) => {
        const file = valueOf(`policies: { api: { capacity: ${text}, refill: 1 } }`);
        expect(await refusal(api, 'POST', '/config/apply', file)).toEqual([
          400,
          'policies.api.capacity',
        ]);
      },
    );
  });
}
