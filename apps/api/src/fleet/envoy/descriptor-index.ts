import { prefixOf, type EnvoyEntry, type Policy } from '@spillway/contracts';

export interface DescriptorEntry {
  readonly key: string;
  readonly value: string;
}

export interface DescriptorMatch {
  readonly policy: Policy;
  /** The bucket's. */
  readonly key: string;
}

/** The policies whose entries begin alike. */
class Node {
  policy: Policy | undefined;
  private readonly exact = new Map<string, Map<string, Node>>();
  /** By key, longest first. An entry with no value has the empty prefix. */
  private readonly prefixed = new Map<string, { prefix: string; node: Node }[]>();

  child(entry: EnvoyEntry): Node {
    const { key, value } = entry;
    const prefix = prefixOf(entry);
    if (prefix === undefined) {
      const byValue = this.exact.get(key) ?? new Map<string, Node>();
      this.exact.set(key, byValue.set(value!, byValue.get(value!) ?? new Node()));
      return byValue.get(value!)!;
    }
    const others = this.prefixed.get(key) ?? [];
    const node = others.find((other) => other.prefix === prefix)?.node;
    if (node) return node;
    const added = { prefix, node: new Node() };
    this.prefixed.set(
      key,
      [...others, added].sort((a, b) => b.prefix.length - a.prefix.length),
    );
    return added.node;
  }

  find(entries: readonly DescriptorEntry[], at: number): Policy | undefined {
    if (at === entries.length) return this.policy;
    const { key, value } = entries[at]!;
    let policy = this.exact
      .get(key)
      ?.get(value)
      ?.find(entries, at + 1);
    for (const { prefix, node } of this.prefixed.get(key) ?? []) {
      if (!policy && value.startsWith(prefix)) policy = node.find(entries, at + 1);
    }
    return policy;
  }
}

/** Finds a descriptor's policy. From the left, a value beats a prefix, and a prefix a shorter one. */
export class DescriptorIndex {
  private readonly domains = new Map<string, Node>();

  constructor(policies: Iterable<Policy>) {
    for (const policy of policies) {
      if (!policy.envoy) continue;
      const { domain, entries } = policy.envoy;
      const root = this.domains.get(domain) ?? new Node();
      this.domains.set(domain, root);
      entries.reduce((node, entry) => node.child(entry), root).policy = policy;
    }
  }

  find(domain: string, entries: readonly DescriptorEntry[]): DescriptorMatch | undefined {
    const policy = this.domains.get(domain)?.find(entries, 0);
    return policy && { policy, key: keyOf(policy.envoy!.entries, entries) };
  }
}

/** Clients choose the values, so several are joined in a way that two lists cannot share. */
function keyOf(pattern: readonly EnvoyEntry[], entries: readonly DescriptorEntry[]): string {
  const open = entries.filter((_, at) => prefixOf(pattern[at]!) !== undefined);
  if (open.length === 0) return 'all';
  if (open.length === 1) return open[0]!.value || '(empty)';
  return open.map(({ value }) => value.replace(/[\\|]/g, '\\$&')).join('|');
}
