import { userInfo } from 'node:os';
import { unescape } from 'node:querystring';

/** psql's grammar, in which every part is optional. `URL` refuses a user or a port with no host. */
export const DATABASE_URL = new RegExp(
  '^postgres(?:ql)?://' +
    '(?:(?<user>[^:/]*)(?::(?<password>[^/]*))?@)?' +
    '(?:\\[(?<ipv6>[^\\]]+)\\]|(?<host>[^:/?,]*))(?::(?<port>\\d*))?' +
    '(?:/(?<dbname>[^?]*))?(?:\\?(?<query>.*))?$',
  'i',
);

/** The parts of the URL, by psql's names. The query overrides the rest, and a "+" in it is no space. */
export function optionsIn(url: string): URLSearchParams {
  const { query = '', ipv6, ...parts } = DATABASE_URL.exec(url)!.groups!;
  const options = new URLSearchParams(query.replaceAll('+', '%2B'));
  for (const [name, value] of Object.entries({ ...parts, host: ipv6 ?? parts.host })) {
    if (value && !options.has(name)) options.set(name, unescape(value));
  }
  return options;
}

/** Providers hand out URLs written for psql. This one means the same to the driver. */
export function urlForDriver(url: string): string {
  const options = optionsIn(url);
  // The driver would go by $USER, which containers leave unset.
  if (!options.has('user')) options.set('user', process.env.PGUSER ?? userInfo().username);
  if (options.get('sslrootcert') === 'system') {
    options.delete('sslrootcert');
    options.set('sslmode', 'verify-full');
  }
  const isSocket = (options.get('host') ?? process.env.PGHOST)?.startsWith('/');
  if (isSocket) options.set('sslmode', 'disable');
  options.set('uselibpqcompat', 'true');
  return `postgresql:///${encodeURI(options.get('dbname') ?? '')}?${options}`;
}
