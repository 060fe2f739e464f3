// How soon each page is usable, on the demo's data and then with 100,000 overrides, 100,000
// active keys and 200,000 customers beside it; and whether a tab that is left open grows.
import { chromium, type Page } from '@playwright/test';
import { ApiClient, freePort, programPath, startNode, tempFolder, until } from '@spillway/testbed';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Bench } from '../harness';
import type * as ActiveKeys from './console/active-keys';
import { VISITS, type Subject, type Visit } from './console/pages';
import { metric } from './fleet/server-probe';

const SIZE = 100_000;
const CUSTOMERS = 200_000;

/** In the functions that run in the browser. */
declare const document: { querySelector(selector: string): unknown };

async function timeVisits(
  bench: Bench,
  page: Page,
  origin: string,
  subject: Subject,
  warmUps: number,
): Promise<Record<string, number[]>> {
  const time = (visit: Visit) => async (): Promise<number> => {
    await page.goto(origin + visit.path(subject), { waitUntil: 'commit' });
    // Timed in the page, from the start of the navigation to the first frame with the content.
    const usable = await page.waitForFunction(
      (parts) => parts.every((part) => document.querySelector(part)) && performance.now(),
      visit.content,
    );
    return (await usable.jsonValue()) as number;
  };
  const samplers = Object.entries(VISITS).map(([name, visit]) => [name, time(visit)] as const);
  const repeats = bench.full ? bench.repeats : Math.min(bench.repeats, 2);
  return bench.interleave(Object.fromEntries(samplers), { repeats, warmUps });
}

async function measureTab(bench: Bench, page: Page, origin: string): Promise<void> {
  const devtools = await page.context().newCDPSession(page);
  const sample = async (): Promise<{ megabytes: number; nodes: number }> => {
    await devtools.send('HeapProfiler.collectGarbage');
    const { usedSize } = await devtools.send('Runtime.getHeapUsage');
    const { nodes } = await devtools.send('Memory.getDOMCounters');
    return { megabytes: usedSize / 1e6, nodes };
  };
  const [settleSeconds, openSeconds] = bench.full ? [120, 600] : [5, 10];
  await page.goto(origin);
  await sleep(settleSeconds * 1000);
  const first = await sample();
  await sleep(openSeconds * 1000);
  const last = await sample();
  for (const [name, unit, measure] of [
    ['heap', 'MB', 'megabytes'],
    ['DOM', 'nodes', 'nodes'],
  ] as const) {
    bench.ratio(
      `Overview left open for ${openSeconds} s: ${name}`,
      unit,
      { after: [last[measure]], before: [first[measure]] },
      { of: 'after', to: 'before', atMost: 1.1 },
    );
  }
}

export async function run(bench: Bench): Promise<void> {
  if (!bench.has('The console', 'chromium')) return;
  const demo = startNode('dist/demo/main.js', [], {
    env: { SPILLWAY_DEMO_DIR: tempFolder('demo'), PORT: String(await freePort()) },
    killSignal: 'SIGTERM',
  });
  const [link] = await demo.untilOutput(/http\S+\/sign-in\/#token=\S+/, { timeoutMs: 110_000 });
  const { origin } = new URL(link);
  const browser = await chromium.launch({ executablePath: programPath('chromium') });
  try {
    const page = await browser.newPage({
      viewport: { width: 1440, height: 900 },
      reducedMotion: 'reduce',
    });
    await page.goto(link);
    await page.getByRole('link', { name: 'rocket-resale' }).first().waitFor();
    // The warm-up fills the browser's cache, or these visits would look slower than they are.
    const small = await timeVisits(bench, page, origin, { policy: 'api', key: 'rocket-resale' }, 1);

    const data = { name: 'bench', role: 'operator' };
    const created = await page.request.post(`${origin}/api/v1/tokens`, {
      data,
      headers: { origin },
    });
    const { token } = (await created.json()) as { token: string };
    const api = new ApiClient(origin, token);
    await api.put('/policies/busy', { capacity: 2, refill: 1, scope: 'instance' });
    const rows = Array.from({ length: SIZE }, (_, index) => `customer-${index},3\n`);
    await api.post('/policies/busy/overrides/import', `key,capacity\n${rows.join('')}`, {
      'content-type': 'text/csv',
    });
    const customers = Array.from(
      { length: CUSTOMERS },
      (_, index) => `cus_${index},Customer ${index},pro\n`,
    );
    const { change } = await api.post('/customers/import', `id,name,plan\n${customers.join('')}`);
    // Both imports are then written to their tables, which takes a core for as long as it lasts.
    const isWritten = async (): Promise<boolean> =>
      (await metric({ url: origin, adminToken: token }, 'spillway_checkpoint_version')) >=
      change.version;
    await until('the tables to be written', isWritten, { timeoutMs: 120_000, intervalMs: 200 });
    const service = await bench.spawn<typeof ActiveKeys>(
      new URL('console/active-keys.ts', import.meta.url),
    );
    await service.call('keepActive', origin, token, 'busy', SIZE);
    const { items } = await api.get<{ items: Subject[] }>('/exhausted?policy=busy&limit=1');
    const large = await timeVisits(bench, page, origin, items[0]!, 0);

    for (const name of Object.keys(VISITS)) {
      bench.ratio(
        `${name} page usable`,
        'ms',
        { large: large[name]!, demo: small[name]! },
        { of: 'large', to: 'demo', atMost: 2 },
      );
    }
    await measureTab(bench, page, origin);
  } finally {
    await browser.close();
    await demo.stop();
  }
}
