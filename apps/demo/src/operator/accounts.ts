import { ROUTES } from '../shop/routes';
import { CUSTOMERS } from '../traffic/customers';

const DETAILS: Record<string, object> = {
  'meridian-market': {
    plan: 'enterprise',
    note: 'Annual contract',
    billingAnchor: '2026-03-17T00:00:00Z',
  },
  'cedar-coffee': { plan: 'pro', note: 'Upgraded by support' },
  'alder-books': { plan: 'pro', billingAnchor: '2026-08-31T00:00:00Z' },
  'birch-bikes': { plan: 'pro' },
};

const nameOf = (id: string): string =>
  id.replaceAll('-', ' ').replace(/\b\w/g, (letter) => letter.toUpperCase());

/** The shop's callers as its billing system knows them. The scraper is nobody's customer. */
export const ACCOUNTS = [
  ...new Set(
    CUSTOMERS.filter(({ path }) => ROUTES[path].keyHeader === 'x-customer').map(({ key }) => key),
  ),
]
  .filter((id) => id !== 'pricewatch-bot')
  .map((id) => ({ id, name: nameOf(id), ...DETAILS[id] }));
