const SHARDS = 16;
/** One Map of this size rehashes in a few milliseconds. */
const MAX_IN_FIRST = 120_000;
const SAMPLED_CHARACTERS = 8;

/**
 * A Map by key, whose values are never undefined. A Map rehashes all its entries at once when it grows
 * or shrinks, which at a million keys stops the event loop for tens of milliseconds. So once the first
 * Map is full, further keys are spread over shards. Finding a key's shard costs more than the lookup.
 */
export class KeyMap<Value> {
  size = 0;
  private readonly first = new Map<string, Value>();
  /** The first, and then the shards once they have been needed. */
  private readonly maps = [this.first];
  private inShards = 0;
  private cursor: Iterator<[string, Value], undefined> | undefined;
  private cursorMap = 0;

  constructor(private readonly mostInFirst = MAX_IN_FIRST) {}

  get(key: string): Value | undefined {
    return this.inShards === 0 ? this.first.get(key) : this.getFromAny(key);
  }

  set(key: string, value: Value): void {
    const { first } = this;
    const goesFirst =
      first.size < this.mostInFirst
        ? this.inShards === 0 || !this.shardOf(key).has(key)
        : first.has(key);
    const map = goesFirst ? first : this.shardOf(key);
    const before = map.size;
    this.size += map.set(key, value).size - before;
    this.inShards = this.size - first.size;
  }

  delete(key: string): void {
    if ((this.inShards > 0 && this.shardOf(key).delete(key)) || this.first.delete(key)) this.size--;
    this.inShards = this.size - this.first.size;
  }

  /** The next entry of a walk that goes round for ever. The map must not be empty. */
  next(): [string, Value] {
    for (;;) {
      const { value } = (this.cursor ??= this.maps[this.cursorMap]!.entries()).next();
      if (value) return value;
      this.cursor = undefined;
      this.cursorMap = (this.cursorMap + 1) % this.maps.length;
    }
  }

  /**
   * Safe while the map changes: a key that is there throughout comes once, with its value of the
   * moment. One that is added meanwhile may come or not.
   */
  *entries(): Generator<[string, Value]> {
    for (const map of this.maps) yield* map;
  }

  private getFromAny(key: string): Value | undefined {
    return this.shardOf(key).get(key) ?? this.first.get(key);
  }

  private shardOf(key: string): Map<string, Value> {
    while (this.maps.length <= SHARDS) this.maps.push(new Map());
    return this.maps[1 + shardNumberOf(key)]!;
  }
}

/** Reads a few characters at the end and spread over the rest. Keys that defeat it share a Map. */
function shardNumberOf(key: string): number {
  const tail = Math.max(0, key.length - SAMPLED_CHARACTERS);
  const step = 1 + Math.floor(tail / (2 * SAMPLED_CHARACTERS));
  let mix = 0;
  for (let at = 0; at < key.length; at += at < tail - step ? step : 1) {
    mix = Math.imul(mix + key.charCodeAt(at), 0x9e3779b1);
  }
  return mix >>> 28;
}
