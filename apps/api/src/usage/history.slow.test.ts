import { KEY_SORTS } from '@spillway/contracts';
import { expect, it } from 'vitest';
import { describeOnEachDatabase, useTestApi } from '../testing';
import { Archiver } from './storage/archiver';
import { DAY, HOUR, roundDown } from './storage/layout';
import { Rollup } from './storage/rollup';
import { frame, newPolicy, Reporter, row, settle, thisSecond } from './testing/reporter';

const KEY_CAP = 10;
const KEYS = [
  'Ärger',
  'a.c',
  'abc',
  "o'brien\\",
  'a\0b',
  '\ud800',
  '(x',
  '50%',
  'ключ🔑',
  'k'.repeat(512),
];

describeOnEachDatabase('The history table', (kind) => {
  const api = useTestApi(kind, { SPILLWAY_USAGE_KEYS: String(KEY_CAP) });
  const yesterday = roundDown(thisSecond() - HOUR, DAY) - DAY;

  it('has plain rows for hours, six hours and days, to which a late report adds', async () => {
    const policy = await newPolicy(api);
    const reporter = new Reporter(api);
    const settled = { plan: 'pro', admittedTokens: 50, settledTokens: -8 };
    await reporter.send(
      frame(policy, yesterday + 60, [row('acme', 5, 2, settled)]),
      frame(policy, yesterday + 7 * HOUR, [row('acme', 1)]),
    );
    await settle(api);
    await reporter.send(frame(policy, yesterday + 90, [row('acme', 10, 0, { plan: 'free' })]));
    await settle(api);
    const rows = await api.database.query(
      `SELECT hours, extract(hour FROM starts_at)::int AS hour, label, admitted::int, admitted_tokens::int, rejected::int
       FROM usage_history WHERE subject = 'key' AND policy = $1 AND key = 'acme' ORDER BY hours, starts_at`,
      [policy],
    );
    expect(rows.map((one) => Object.values(one))).toEqual([
      [1, 0, 'free', 15, 52, 2],
      [1, 7, '', 1, 1, 0],
      [6, 0, 'free', 15, 52, 2],
      [6, 6, '', 1, 1, 0],
      [24, 0, '', 16, 53, 2],
    ]);
    expect(
      await api.database.query('SELECT FROM usage_pages WHERE step >= 3600 AND policy = $1', [
        policy,
      ]),
    ).toEqual([]);
  });

  it('ranks, pages and searches any keys as the packed pages do', async () => {
    const policy = await newPolicy(api);
    const waits = (n: number) => ({ waited: n % 4, waits: [n % 4], lowest: (n * 3) % 10 });
    await new Reporter(api).send(
      frame(
        policy,
        yesterday + HOUR,
        KEYS.map((key, n) => row(key, 3 + n, (n * 7) % 10, waits(n))),
      ),
      frame(policy, thisSecond(), [row('abc', 100, 100)]),
    );
    await api.provider(Rollup).drain();
    const list = async (query: string) => {
      const items = [];
      for (let cursor = ''; cursor !== null;) {
        const page = await api.get(
          `/policies/${policy}/usage/keys?window=7d&limit=4&${query}&cursor=${cursor}`,
        );
        items.push(...page.items.map(({ sparkline, ...item }: any) => item));
        cursor = page.nextCursor;
      }
      return items;
    };
    const keysOf = async (query: string) => (await list(query)).map(({ key }) => key);
    const packed = await list('sort=calls');
    await api.provider(Archiver).drain();
    expect(await list('sort=calls')).toEqual(packed);

    for (const sort of KEY_SORTS.filter((name) => name !== 'key')) {
      const items = await list(`sort=${sort}`);
      const scores = items.map(
        (item) =>
          ({ ...item, calls: item.admitted + item.rejected, limited: item.rejected + item.waited })[
            sort
          ],
      );
      expect(scores, sort).toEqual(scores.toSorted((a, b) => b - a));
      expect(items.map(({ key }) => key).sort(), sort).toEqual(KEYS.toSorted());
    }
    const found = {
      äRG: ['Ärger'],
      '.': ['a.c'],
      '(': ['(x'],
      '%': ['50%'],
      'N\\': ["o'brien\\"],
      '\0': ['a\0b'],
      'ЮЧ🔑': ['ключ🔑'],
    };
    for (const [text, keys] of Object.entries(found))
      expect(await keysOf(`search=${encodeURIComponent(text)}`), text).toEqual(keys);
  });

  it('ranks and sums more keys than one statement reads, or one change moves', async () => {
    const policy = await newPolicy(api, { perCustomer: true });
    const keys = Array.from({ length: 1200 }, (_, n) => row(`c${n}`, 1 + (n % 100), n % 2));
    await api.request('POST', '/customers/import', {
      body: `id\n${keys.map(({ key }) => key).join('\n')}`,
      headers: { 'content-type': 'text/csv' },
    });
    await new Reporter(api).send(
      frame(policy, yesterday, keys),
      frame(policy, thisSecond(), [row('c7', 500), row('new', 300)]),
    );
    await settle(api);
    const listed = [];
    for (let cursor = ''; cursor !== null;) {
      const page = await api.get(
        `/policies/${policy}/usage/keys?window=30d&limit=700&cursor=${cursor}`,
      );
      expect(page.total).toBe(1201);
      listed.push(
        ...page.items.map(({ key, admitted, rejected }: any) => [key, admitted + rejected]),
      );
      cursor = page.nextCursor;
    }
    const calls = keys.map(({ key, admitted }, n) => [
      key,
      admitted! + (n % 2) + (n === 7 ? 500 : 0),
    ]);
    const inOrder = [...calls, ['new', 300]].sort(
      (a: any, b: any) => b[1] - a[1] || (a[0] < b[0] ? -1 : 1),
    );
    expect(listed).toEqual(inOrder);
  });

  it('finds a whole key, and one that starts with the text, before busier ones', async () => {
    const policy = await newPolicy(api);
    const keys = [
      row('zed', 1),
      row('zed-1', 2),
      row('zed-2', 3),
      row('a-zed', 9),
      row('b-zed', 9),
    ];
    await new Reporter(api).send(frame(policy, roundDown(thisSecond(), DAY) - 2 * HOUR, keys));
    await settle(api);
    expect((await api.post('/usage/search', { q: 'ZED', limit: 2 })).items).toMatchObject([
      { key: 'zed', calls: 1 },
      { key: 'zed-2', calls: 3 },
    ]);
  });

  it('bounds a day’s keys when each hour has others, and keeps those that matter', async () => {
    const policy = await newPolicy(api);
    await api.post(`/policies/${policy}/overrides`, { key: '1-0', capacity: 99 });
    const reporter = new Reporter(api);
    for (let hour = 0; hour < 4; hour++) {
      const keys = Array.from({ length: KEY_CAP }, (_, n) =>
        row(`${hour}-${n}`, 1 + n, Number(hour + n === 0)),
      );
      await reporter.send(frame(policy, yesterday + hour * HOUR, keys));
      await api.runJob('usage-keys');
      await api.runJob('usage-keys');
    }
    await settle(api);
    const { items, folded } = await api.get(
      `/policies/${policy}/usage/keys?from=${yesterday * 1000}&window=24h`,
    );
    const keys = items.map(({ key }: any) => key);
    expect(keys).toHaveLength(2 * KEY_CAP);
    expect(keys).toEqual(expect.arrayContaining(['0-0', '1-0', '3-9']));
    expect(items.reduce((sum: number, item: any) => sum + item.admitted, folded.admitted)).toBe(
      4 * 55,
    );
  });

  it('counts an hour once while it moves, on any number of archivers', async () => {
    const policy = await newPolicy(api);
    const hours = Array.from({ length: 300 }, (_, n) => yesterday - n * HOUR);
    await new Reporter(api).send(...hours.map((hour) => frame(policy, hour, [row('a', 1)])));
    await api.provider(Rollup).drain();
    const replica = kind === 'postgres' ? await api.startReplica() : api;
    let isMoving = true;
    const moved = Promise.all([api, replica].map((server) => server.provider(Archiver).drain()));
    void moved.finally(() => (isMoving = false));
    const counts = new Set();
    for (let isLast = false; !isLast;) {
      isLast = !isMoving;
      counts.add((await api.get(`/policies/${policy}/usage?window=30d&key=a`)).totals.admitted);
    }
    if (replica !== api) await replica.stop();
    expect([...counts]).toEqual([300]);
  });
});
