import type { Redis } from 'ioredis';

/** Starts every key and channel. */
export const KEY_ROOT = 'spillway:';

type Command = [name: string, ...args: (string | number)[]];

/**
 * Every command that the server needs, inside scripts too, with arguments that leave nothing changed.
 * `name` is a key or a channel that is not in use. docs/deployment.md lists the same.
 */
const neededCommands = (name: string): Command[] => [
  ['ping'],
  ['eval', 'return 0', 0],
  ['evalsha', '0'.repeat(40), 0],
  ['time'],
  ['mget', name],
  ['set', name, '', 'XX'],
  ['hincrby', name, 'field', 'not a number'],
  ['hgetall', name],
  ['hdel', name, 'field'],
  ['sadd', name, ''],
  ['smembers', name],
  ['del', name],
  ['scan', 0, 'COUNT', 1],
  ['publish', name, ''],
  // Last, since a connection that has subscribed takes no other command.
  ['subscribe', name],
];

/** The command was forbidden or switched off, as opposed to having failed. */
export function isRefusal(error: unknown): error is Error {
  return error instanceof Error && /^(NOPERM|ERR unknown command)/.test(error.message);
}

function rightNamedBy({ message }: Error, [name, subcommand]: Command): string {
  if (/to access .*key/.test(message)) return `~${KEY_ROOT}*`;
  if (/to access .*channel/.test(message)) return `&${KEY_ROOT}*`;
  return name === 'cluster' ? `+cluster|${subcommand}` : `+${name}`;
}

/** Redis's own complaint, if it has one. A connection that fails throws. */
function errorOf(node: Redis, [name, ...args]: Command): Promise<Error | undefined> {
  return node.call(name, ...args).then(
    () => undefined,
    (error: Error) => (error.name === 'ReplyError' ? error : Promise.reject(error)),
  );
}

/** A Cluster whose user may not ask about it still gives itself away, by redirecting some keys. */
async function isInCluster(node: Redis, name: string): Promise<boolean> {
  if (!(await errorOf(node, ['cluster', 'info']))) return true;
  const reads = Array.from({ length: 16 }, (_, tag) => errorOf(node, ['mget', `${name}{${tag}}`]));
  return (await Promise.all(reads)).some((error) => error?.message.startsWith('MOVED'));
}

/**
 * Tries all that the server will ask of Redis, and throws with the rights that are missing. To ask
 * for them with ACL would take a right of its own. The connection is of no use afterwards.
 */
export async function probeRedis(node: Redis): Promise<{ isCluster: boolean }> {
  const name = `${KEY_ROOT}probe`;
  const { db } = node.options;
  const isCluster = await isInCluster(node, name);
  const commands = neededCommands(name);
  if (isCluster) commands.unshift(['cluster', 'info'], ['cluster', 'slots']);
  else if (db) commands.unshift(['select', db]);

  const missing = new Set<string>();
  for (const command of commands) {
    const error = await errorOf(node, command);
    if (isRefusal(error)) missing.add(rightNamedBy(error, command));
    // The library would carry on in database 0.
    else if (error && command[0] === 'select') throw error;
  }
  if (missing.size > 0) {
    throw new Error(`its user lacks ${[...missing].join(' ')}. Grant that with ACL SETUSER`);
  }
  return { isCluster };
}
