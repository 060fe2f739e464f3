import { REPOSITORY_ROOT, type RedisCluster, type RedisServer } from '@spillway/testbed';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

const nodesOf = (redis: RedisServer | RedisCluster) => ('nodes' in redis ? redis.nodes : [redis]);

export function documentedRights(): string[] {
  const page = readFileSync(join(REPOSITORY_ROOT, 'docs/deployment.md'), 'utf8');
  return />PASSWORD ([^`]+)/.exec(page)![1]!.trim().split(/\s+/);
}

/** Makes a user with these rights and no others. */
export async function urlOfRedisUser(
  redis: RedisServer | RedisCluster,
  rights = documentedRights(),
): Promise<string> {
  for (const node of nodesOf(redis)) {
    await node.call('ACL', 'SETUSER', 'spillway', 'reset', 'on', '>secret', ...rights);
    await node.call('ACL', 'SAVE');
  }
  return redis.url.replace('//', '//spillway:secret@');
}

/** The commands, keys and channels that Redis has refused, inside scripts too. */
export async function refusedCommands(redis: RedisServer | RedisCluster): Promise<string[]> {
  const logs = await Promise.all(nodesOf(redis).map((node) => node.call('ACL', 'LOG', 128)));
  const refused = (logs.flat() as string[][]).map((entry) => entry[entry.indexOf('object') + 1]!);
  // The library offers to name its connections, and does not mind a refusal.
  return refused.filter((name) => !/^client\|set(info|name)$/.test(name));
}
