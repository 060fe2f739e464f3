import AxeBuilder from '@axe-core/playwright';
import { test as base, expect, type Locator, type Page } from '@playwright/test';
import type { DecisionFields, PolicyDeclaration, UserRole } from '@spillway/contracts';
import { startNode, until, type Child } from '@spillway/testbed';
import { fileURLToPath } from 'node:url';
import { startInstallation, type Installation, type Topology } from './installation';

export { expect };

/** Refills too slowly for any test to notice. */
export const SLOW = { capacity: 4, refill: 1, per: '1h' };

export interface Service {
  child: Child;
  /** Makes the calls one after another, once every change so far is in force. */
  take(policy: string, key: string, times?: number, options?: object): Promise<DecisionFields[]>;
  /** How many of them were admitted. */
  admitted(policy: string, key: string, times?: number): Promise<number>;
}

interface TestFixtures {
  /** Signs the page in as a new user. Returns the e-mail address. */
  signIn(role?: UserRole): Promise<string>;
  /** A process with the SDK, connected and in sync. It ends with the test. */
  startService(
    policies: Record<string, PolicyDeclaration>,
    service?: string,
    token?: string,
  ): Promise<Service>;
  /** Any other error or warning in the browser's console fails the test. */
  allowInConsole(pattern: RegExp): void;
}

export interface WorkerFixtures {
  /** Set by each project of the Playwright configuration. */
  topology: Topology;
  server: Installation;
}

const SERVICE_SCRIPT = fileURLToPath(new URL('service.js', import.meta.url));

export const test = base.extend<TestFixtures, WorkerFixtures>({
  topology: ['one server', { scope: 'worker', option: true }],

  server: [
    async ({ topology }, use) => {
      const server = await startInstallation(topology);
      await use(server);
      await server.stop();
    },
    { scope: 'worker', timeout: 180_000 },
  ],

  baseURL: ({ server }, use) => use(server.url),

  allowInConsole: [
    async ({ page }, use) => {
      const allowed: RegExp[] = [];
      const complaints: string[] = [];
      page.on('pageerror', (error) => complaints.push(error.stack ?? error.message));
      page.on('console', (message) => {
        if (!['error', 'warning'].includes(message.type())) return;
        complaints.push(`${message.text()} ${message.location().url}`);
      });
      await use((pattern) => allowed.push(pattern));
      const unexpected = complaints.filter((text) => !allowed.some((ok) => ok.test(text)));
      expect(unexpected, "the browser's console").toEqual([]);
    },
    { auto: true },
  ],

  signIn: ({ page, server }, use) =>
    use(async (role = 'operator') => {
      const email = `${role}-${crypto.randomUUID()}@example.com`;
      const { url } = await server.api.post('/sign-in-links', {
        email,
        name: `Test ${role}`,
        role,
      });
      const token = new URLSearchParams(new URL(url).hash.slice(1)).get('token');
      const reply = await page.request.post('/api/v1/session/link', {
        data: { token },
        headers: { origin: server.url },
      });
      expect(reply.status()).toBe(200);
      return email;
    }),

  startService: async ({ server }, use) => {
    const children: Child[] = [];
    await use(async (policies, service = 'checkout', token) => {
      const replica = server.replicas[children.length % server.replicas.length]!;
      const env = {
        SPILLWAY_URL: replica.url,
        SPILLWAY_TOKEN: token ?? (await server.api.createToken('sdk')),
      };
      // On a loaded machine, the default time-out would turn a slow answer into an outage.
      const options = JSON.stringify({ service, policies, timeout: 20_000 });
      const child = startNode(SERVICE_SCRIPT, [options], { env, ipc: true });
      children.push(child);
      expect(await child.nextMessage()).toBe('connected');
      const take: Service['take'] = async (policy, key, times = 1, options = {}) => {
        // The reply to a change waits only briefly for the instances.
        await until('the latest change to be applied', async () => {
          const { applied, total } = await server.api.get(`/policies/${policy}/rollout`);
          return applied === total;
        });
        return child.ask({ policy, key, times, options });
      };
      return {
        child,
        take,
        admitted: async (...call) => (await take(...call)).filter(({ allowed }) => allowed).length,
      };
    });
    await Promise.all(children.map((child) => child.stop()));
  },
});

/** Calls are reported in batches, and a diagnosis of the first few differs from one of them all. */
export async function untilCounted(
  server: Pick<Installation, 'api'>,
  policy: string,
  calls: number,
): Promise<void> {
  await until(`${calls} calls to be counted`, async () => {
    const { totals } = await server.api.get(`/policies/${policy}/usage`);
    return totals.admitted + totals.rejected === calls;
  });
}

export const expectLoaded = (page: Page): Promise<void> =>
  expect(page.getByRole('status', { name: 'Loading' })).toHaveCount(0);

export const openTab = (page: Page, name: string): Promise<void> =>
  page.getByRole('tab', { name }).click();

export const chooseFile = (
  page: Page,
  label: string,
  name: string,
  content: string | Buffer,
): Promise<void> =>
  // Browsers on Windows give a CSV file this type.
  field(page, label).setInputFiles({
    name,
    mimeType: 'application/vnd.ms-excel',
    buffer: Buffer.from(content),
  });

/** Waits for everything to load, then asks axe for serious and critical violations. */
export async function expectAccessible(page: Page): Promise<void> {
  await expectLoaded(page);
  const { violations } = await new AxeBuilder({ page })
    // The console has no frames, which is all that the slower default mode is for.
    .setLegacyMode()
    .options({ resultTypes: ['violations'] })
    .analyze();
  const serious = violations
    .filter(({ impact }) => impact === 'serious' || impact === 'critical')
    .flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`));
  expect(serious).toEqual([]);
}

export const panel = (page: Page, name: string): Locator =>
  page.getByRole('region', { name, exact: true });

export const field = (within: Page | Locator, label: string): Locator =>
  within.getByLabel(label, { exact: true });

export const button = (within: Page | Locator, name: string): Locator =>
  within.getByRole('button', { name, exact: true });

/** Presses a dialog's button, and waits for the dialog to close. */
export async function confirm(page: Page, name: string): Promise<void> {
  await button(page.getByRole('dialog'), name).click();
  await expect(page.getByRole('dialog')).toBeHidden();
}

export async function chooseFromMenu(
  page: Page,
  menu: string | RegExp,
  item: string,
): Promise<void> {
  await page.getByRole('button', { name: menu }).click();
  await page.getByRole('menuitem', { name: item }).click();
}
