export interface Subject {
  policy: string;
  key: string;
}

export interface Visit {
  path(subject: Subject): string;
  /** Selectors of what a person came for. The page is usable once all of it is there. */
  content: string[];
}

const CHART = 'canvas';
const LIST = 'main li';
const row = (table: string): string => `table[aria-label="${table}"] tbody tr`;
/** For a list that may be empty on the demo's data. */
const LOADED_TAB = 'main:not(:has([aria-label=Loading])) [role=tabpanel]';

const page = (path: string, ...content: string[]): Visit => ({ path: () => path, content });
const ofPolicy = (tab: string, ...content: string[]): Visit => ({
  path: ({ policy }) => `/policy/?name=${policy}&tab=${tab}`,
  content,
});

/** Every page and tab that a signed-in user can open. */
export const VISITS: Record<string, Visit> = {
  Overview: page('/', CHART, row('Most exhausted keys')),
  Policies: page('/policies/', `${row('Policies')} svg`),
  'All overrides': page('/policies/?tab=overrides', `${row('Overrides')} button:enabled`),
  'New policy': page('/policies/new/', 'input[name=capacity]'),
  Policy: ofPolicy('traffic', CHART, row('Keys')),
  Overrides: ofPolicy('overrides', `${row('Overrides')} button:enabled`),
  Services: ofPolicy('services', LIST, row('Traffic by service')),
  'Policy history': ofPolicy('history', LIST),
  Editor: ofPolicy('edit', 'input[name=capacity]'),
  Key: {
    path: ({ policy, key }) => `/key/?policy=${policy}&key=${key}`,
    content: [CHART, '[aria-label="Where it comes from"]'],
  },
  Customers: page('/customers/', row('Customers')),
  'Customer search': page('/customers/?search=rocket', row('Customers')),
  Customer: page('/customer/?id=rocket-resale', CHART, row('Limits'), LIST),
  Plans: page(
    '/plans/',
    '[aria-label="Plans by policy"] tbody tr',
    'main:not(:has([aria-label=Loading]))',
  ),
  Statements: page('/statements/', row('Statement')),
  'Firing alerts': page('/alerts/', LOADED_TAB),
  Rules: page('/alerts/?tab=rules', row('Rules')),
  Channels: page('/alerts/?tab=channels', row('Channels')),
  Silences: page('/alerts/?tab=silences', LOADED_TAB),
  'Alert history': page('/alerts/?tab=history', LOADED_TAB),
  Deliveries: page('/alerts/?tab=deliveries', LOADED_TAB),
  Instances: page('/instances/', row('Instances')),
  History: page('/audit/', LIST),
  Access: page('/access/', row('Users'), row('Tokens')),
  Connect: page('/connect/', 'main:not(:has([aria-label=Loading])) [aria-label=Snippet]'),
};
