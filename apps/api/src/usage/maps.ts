export function getOrAdd<Key, Value>(map: Map<Key, Value>, key: Key, create: () => Value): Value {
  let value = map.get(key);
  if (value === undefined) map.set(key, (value = create()));
  return value;
}

/** Values by policy, then by key. */
export class ByPolicy<Value> {
  size = 0;
  private readonly policies = new Map<string, Map<string, Value>>();

  constructor(private readonly create: (policy: string, key: string) => Value) {}

  /** Makes the value if it is not there. */
  at(policy: string, key: string): Value {
    const values = getOrAdd(this.policies, policy, () => new Map<string, Value>());
    let value = values.get(key);
    if (value === undefined) {
      values.set(key, (value = this.create(policy, key)));
      this.size++;
    }
    return value;
  }

  *[Symbol.iterator](): Generator<{ policy: string; key: string; value: Value }> {
    for (const [policy, values] of this.policies) {
      for (const [key, value] of values) yield { policy, key, value };
    }
  }
}

export function groupBy<Key, Item>(
  items: Iterable<Item>,
  keyOf: (item: Item) => Key,
): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) getOrAdd(groups, keyOf(item), (): Item[] => []).push(item);
  return groups;
}
