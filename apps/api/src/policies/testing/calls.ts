import { limitInBrief } from '@spillway/contracts';
import type { TestApi } from '../../testing';
import { PolicyCatalog } from '../catalog/policy-catalog';

export const LIMIT = { capacity: 40, refill: 20 };
export const PLANS = { plans: { pro: { capacity: 400, refill: 200 }, free: { capacity: 5 } } };
export const AWKWARD_KEYS = [
  '007',
  '7',
  '=1+1',
  '<b>x</b>',
  '__proto__',
  'a"b/c\nd',
  'nul\0',
  '\u0001',
  ' pad ',
  '😀',
  '\ud800',
];

let made = 0;

/** Creates a policy of its own for one test, and returns its name and path. */
export async function newPolicy(api: TestApi, fields: object = {}) {
  const name = `policy-${++made}`;
  const path = `/policies/${name}`;
  const saved = await api.put(path, { ...LIMIT, ...fields });
  return { name, path, saved };
}

/** The status of a call that must fail, and the fields that it names. */
export async function refusal(
  api: Pick<TestApi, 'request'>,
  method: string,
  path: string,
  body?: unknown,
  headers?: Record<string, string>,
) {
  const reply = await api.request(method, path, { body, headers });
  return [reply.status, ...(reply.body.errors ?? []).map((error: any) => error.field)];
}

export async function listAll(api: Pick<TestApi, 'get'>, path: string) {
  const items: any[] = [];
  for (let cursor = ''; ;) {
    const page = await api.get(
      cursor
        ? `${path}${path.includes('?') ? '&' : '?'}cursor=${encodeURIComponent(cursor)}`
        : path,
    );
    items.push(...page.items);
    if (!(cursor = page.nextCursor)) return items;
  }
}

/** Everything in a server's catalog, for comparing one with another. */
export function contentsOf(api: TestApi) {
  const { state } = api.provider(PolicyCatalog);
  const policies = state
    .all()
    .map(({ overrides, customers, ...rest }) => ({ ...rest, overrides: [...overrides.inOrder()] }));
  return { version: state.version, policies, customers: [...state.customers.inOrder()] };
}

export function csvOfCustomers(count: number, capacity: number, first = 0) {
  return [
    'key,capacity',
    ...Array.from({ length: count }, (_, index) => `c${first + index},${capacity}`),
  ].join('\n');
}

export async function tablesHolding(api: TestApi, text: string) {
  await api.runJob('checkpoint');
  const holding: string[] = [];
  for (const { name } of await api.database.query<{ name: string }>(
    `SELECT tablename AS name FROM pg_tables WHERE schemaname = 'public'`,
  )) {
    const rows = await api.database.query(`SELECT FROM "${name}" t WHERE strpos(t::text, $1) > 0`, [
      text,
    ]);
    if (rows.length > 0) holding.push(name);
  }
  return holding;
}

/** Each effect of a reply as "subject: before → after", without the times. */
export function effectsOf({ change }: any): string[] {
  const side = (schedule: any) =>
    schedule?.phases.map(({ limit }: any) => limitInBrief(limit)).join(' then ') ?? 'none';
  return change.effects.map(
    ({ subject, name, before, after, masks }: any) =>
      `${subject === 'policy' ? subject : name}: ${side(before)} → ${side(after)}${masks.length > 0 ? ` [${masks}]` : ''}`,
  );
}

export const warningsOf = ({ change }: any): string[] =>
  change.warnings.map(({ message }: any) => message);
