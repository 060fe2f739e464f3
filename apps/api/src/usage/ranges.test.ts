import { expect, it, onTestFinished, vi } from 'vitest';
import { describeOnEachDatabase, useTestApi } from '../testing';
import { DAY, HOUR, MINUTE, roundDown } from './storage/layout';
import { frame, newPolicy, Reporter, row, settle, thisSecond } from './testing/reporter';

const sum = (values: (number | null)[]) =>
  values.reduce<number>((total, value) => total + (value ?? 0), 0);

describeOnEachDatabase('The span of a reply', (kind) => {
  const api = useTestApi(kind);

  it('is the same for every panel, and holds exactly the calls within it', async () => {
    vi.useFakeTimers({ toFake: ['Date'], now: Date.now() });
    onTestFinished(() => void vi.useRealTimers());
    const policy = await newPolicy(api);
    const viewer = await api.as('viewer', [policy]);
    const now = thisSecond();
    const edges = [5 * MINUTE, 6 * HOUR, DAY, 7 * DAY];
    const seconds = edges.flatMap((edge) =>
      [0.9, 0.99, 1.004, 1.01, 1.02, 1.04].map((share) => now - Math.round(share * edge)),
    );
    await new Reporter(api).send(...seconds.map((at) => frame(policy, at, [row('only', 1, 20)])));
    await settle(api);

    const fixed = (from: number, to: number) =>
      `from=${(now - from) * 1000}&to=${(now - to) * 1000}`;
    const windows = ['5m', '6h', '24h', '7d', '30d'].map((window) => `window=${window}`);
    for (const range of [...windows, fixed(DAY, 6 * HOUR), fixed(7 * DAY, DAY), fixed(303, 280)]) {
      const [overall, ofPolicy, ofKey, policies, keys, exhausted, heatmap, sources] =
        await Promise.all(
          [
            '/usage?points=120&',
            `/policies/${policy}/usage?`,
            `/policies/${policy}/usage?key=only&points=1&`,
            '/usage/policies?',
            `/policies/${policy}/usage/keys?`,
            '/exhausted?points=7&',
            '/usage/heatmap?',
            '/usage/sources?',
          ].map((route) => viewer.get(route + range)),
        );
      const { from, to } = overall;
      for (const reply of [ofPolicy, ofKey, policies, keys, exhausted, heatmap, sources])
        expect(reply, range).toMatchObject({ from, to });
      const within = seconds.filter(
        (at) => at * 1000 >= Date.parse(from) && at * 1000 < Date.parse(to),
      );
      const counts = [
        ...[overall, ofPolicy, ofKey, sources].map(({ totals }) => totals.rejected),
        ...[policies, keys, exhausted].map(({ items }) => items[0].rejected),
        ...[overall, ofKey].map(({ series }) => sum(series.map((point: any) => point.rejected))),
        sum(policies.items[0].sparklines.rejected),
        sum(exhausted.items[0].sparkline),
        sum(heatmap.rows[0].cells),
      ];
      expect(counts, range).toEqual(counts.map(() => 20 * within.length));
    }
  });

  it('holds nothing from outside a range that is not kept, and says what is', async () => {
    const policy = await newPolicy(api);
    const now = thisSecond();
    const keptFrom = new Date(roundDown(now - 30 * DAY, DAY) * 1000).toISOString();
    await new Reporter(api).send(
      ...[30 * DAY, 0].map((age) => frame(policy, now - age, [row('a', 1, 1)])),
    );
    const january = 'from=2020-01-01T00:00:00Z&to=2020-02-01T00:00:00Z';
    const nothing = { from: '2020-02-01T00:00:00.000Z', to: '2020-02-01T00:00:00.000Z' };
    const get = (route: string, range: string) => api.get(`/policies/${policy}/${route}?${range}`);
    expect(await get('usage', january)).toMatchObject({
      ...nothing,
      keptFrom,
      totals: { admitted: 0 },
      series: [],
    });
    expect(await get('usage/keys', january)).toMatchObject({ ...nothing, keptFrom, items: [] });
    expect(await get('usage/sources', january)).toMatchObject({ keptFrom, services: [] });
    expect(await get('diagnosis', january)).toMatchObject({
      ...nothing,
      keptFrom: expect.any(String),
      verdict: 'no-data',
      summary: 'The calls of this range are no longer kept second by second, which a replay needs.',
    });

    expect(await get('usage', 'window=90d')).toMatchObject({
      from: keptFrom,
      keptFrom,
      totals: { admitted: 2 },
    });
    expect(await get('usage', 'window=30d')).not.toHaveProperty('keptFrom');
    const future = await get('usage', `from=${(now + HOUR) * 1000}&window=1h`);
    expect([future.totals.admitted, future.series, future.keptFrom]).toEqual([0, [], undefined]);
  });
});
