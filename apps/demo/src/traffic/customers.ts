import type { Path } from '../shop/routes';
import { bursts, steady, type ArrivalTimes } from './rhythms';

export interface SimulatedCustomer {
  path: Path;
  /** A customer's name, an API key or an address, as its route asks. */
  key: string;
  plan?: string;
  rhythm: ArrivalTimes;
}

const caller = (path: Path, key: string, rhythm: ArrivalTimes): SimulatedCustomer => ({
  path,
  key,
  rhythm,
});

function customer(
  key: string,
  habits: Partial<Record<Path, ArrivalTimes>>,
  plan?: string,
): SimulatedCustomer[] {
  return Object.entries(habits).map(([path, rhythm]) => ({
    path: path as Path,
    key,
    plan,
    rhythm,
  }));
}

const QUIET = `alder-books birch-bikes cedar-coffee dune-surf ember-candles fern-florists
  grove-grocers heron-hats iris-optics juniper-toys kelp-kitchen larch-lamps moss-music
  trial-nettle trial-oak trial-poppy`.split(/\s+/);

/** Every name is made up, and every address is from a range kept for documentation. */
export const CUSTOMERS: SimulatedCustomer[] = [
  ...QUIET.flatMap((name, rank) =>
    customer(name, {
      '/products': steady(2.5 / (rank + 1)),
      '/search': steady(0.15 / (rank + 1)),
      '/checkout': steady(0.3 / (rank + 1)),
      '/report': steady(0.002),
    }),
  ),
  // Busy, and inside their plans. The code names the first one's, and the second is a customer on one.
  ...customer('summit-outfitters', { '/products': steady(7), '/search': steady(0.9) }, 'pro'),
  ...customer('meridian-market', { '/products': steady(12), '/checkout': steady(0.8) }),
  // The burst is too small: its average is half the rate, but it comes all at once.
  ...customer('tidal-sync', { '/products': bursts(45, 20) }),
  // The rate is too low: it has outgrown the limit.
  ...customer('rocket-resale', { '/products': steady(8.5) }),
  // Over its limit until the operator raises it.
  ...customer('lantern-tickets', { '/products': steady(7.5) }),
  // Its orders come in rushes, and wait their turn.
  ...customer('flash-deals', { '/checkout': bursts(7, 6) }),
  // The quota is too small: it is gone early in every hour.
  ...customer('ledger-insights', { '/report': steady(0.6) }),
  // The operator has blocked it.
  ...customer('pricewatch-bot', { '/products': steady(0.7) }),
  // A flood: one address guesses passwords, among others that sign in now and then.
  caller('/sign-in', '203.0.113.66', steady(4)),
  ...['192.0.2.14', '192.0.2.87', '198.51.100.23', '198.51.100.140'].map((address) =>
    caller('/sign-in', address, steady(0.03)),
  ),
  ...['demo-partner-1', 'demo-partner-2'].map((apiKey) => caller('/stock', apiKey, steady(0.6))),
];
