import type { SharedRedis } from '../../../platform';
import type { KeyAddress } from '../swap/key-work';

/** Hash tags, each one hexadecimal digit. A Cluster spreads the ledger over that many slots. */
export const SHARDS = 16;
const SCAN_COUNT = 1000;
const NEEDS_ESCAPING = /[^ -~]|["\\]/;
const FNV_OFFSET = 0x811c9dc5;
const FNV_PRIME = 0x01000193;

/** By FNV-1a: a call into a native hash would cost more than the ask. Stored names depend on it. */
export function shardOf(key: string): number {
  let hash = FNV_OFFSET;
  for (let at = 0; at < key.length; at++) hash = Math.imul(hash ^ key.charCodeAt(at), FNV_PRIME);
  return (hash >>> 8) % SHARDS;
}

/** The names of one installation's entries in Redis. */
export class EntryNames {
  private readonly byShard: string[];

  constructor(
    private readonly redis: SharedRedis,
    private readonly prefix: string,
  ) {
    this.byShard = Array.from({ length: SHARDS }, (_, shard) => this.start(shard.toString(16)));
  }

  /** As JSON, a key with a lone surrogate survives UTF-8. */
  addressOf(policy: string, key: string, shard = shardOf(key)): KeyAddress {
    const json = NEEDS_ESCAPING.test(key) ? JSON.stringify(key) : `"${key}"`;
    const name = `${this.byShard[shard]}${policy}:${json}`;
    return { name, policy, key, queue: policy };
  }

  /** A scan walks all of Redis, so one serves every policy that needs it. */
  async *scan(policies: ReadonlySet<string>): AsyncGenerator<KeyAddress[]> {
    if (policies.size === 0) return;
    const start = this.start('?');
    const match = policies.size === 1 ? `${start}${[...policies][0]}:*` : `${start}*`;
    for (const node of this.redis.primaries()) {
      for await (const names of node.scanStream({ match, count: SCAN_COUNT })) {
        yield (names as string[]).flatMap((name) => {
          const colon = name.indexOf(':', start.length);
          const policy = name.slice(start.length, colon);
          if (!policies.has(policy)) return [];
          return this.addressOf(policy, JSON.parse(name.slice(colon + 1)) as string);
        });
      }
    }
  }

  private start(tag: string): string {
    return `${this.prefix}ledger:{${tag}}:`;
  }
}
