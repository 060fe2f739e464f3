import type { POLICIES } from './policies';

export interface Route {
  method: 'GET' | 'POST';
  /** The header that holds the key. Left out, the key is the client's address. */
  keyHeader?: string;
  /** A request passes these in turn. */
  limits: { policy: keyof typeof POLICIES; cost?: string }[];
  takesMs?: number;
  reply(): object;
}

const PRODUCTS = [
  { sku: 'kettle', cents: 3900 },
  { sku: 'teapot', cents: 2400 },
];

// A real shop would look the customer up from a credential. The demo's traffic states it.
const keyHeader = 'x-customer';

const routes = {
  '/products': { method: 'GET', keyHeader, limits: [{ policy: 'api' }], reply: () => PRODUCTS },
  '/search': {
    method: 'GET',
    keyHeader,
    limits: [{ policy: 'api', cost: 'search' }, { policy: 'search' }],
    reply: () => PRODUCTS.slice(0, 1),
  },
  '/checkout': {
    method: 'POST',
    keyHeader,
    limits: [{ policy: 'checkout' }],
    reply: () => ({ order: crypto.randomUUID() }),
  },
  '/report': {
    method: 'GET',
    keyHeader,
    limits: [{ policy: 'reports' }],
    takesMs: 400,
    reply: () => ({ products: PRODUCTS.length }),
  },
  '/sign-in': {
    method: 'POST',
    limits: [{ policy: 'sign-in' }],
    reply: () => ({ signedIn: true }),
  },
  '/stock': {
    method: 'GET',
    keyHeader: 'x-api-key',
    limits: [{ policy: 'partner-feed' }],
    reply: () => PRODUCTS.map(({ sku }) => sku),
  },
} satisfies Record<string, Route>;

export type Path = keyof typeof routes;
export const ROUTES: Record<Path, Route> = routes;
