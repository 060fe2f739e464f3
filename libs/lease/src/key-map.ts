const SHARDS = 16;
const SPLIT_ABOVE = 16_384;
const JOIN_BELOW = 2048;
const SAMPLED_CHARACTERS = 8;

/**
 * A Map by key. A Map rehashes all its entries at once when it grows or shrinks, which at a million
 * keys stops the event loop for tens of milliseconds, so a large one is split.
 */
export class KeyMap<Value> {
  size = 0;
  /** Unset while the map is split. With `shardOf`, it lets a hot path do its own lookup. */
  whole: Map<string, Value> | undefined = new Map();
  private maps = [this.whole!];
  private cursor: Iterator<[string, Value], undefined> | undefined;
  private cursorMap = 0;

  get(key: string): Value | undefined {
    return this.mapOf(key).get(key);
  }

  set(key: string, value: Value): void {
    const map = this.mapOf(key);
    const before = map.size;
    this.size += map.set(key, value).size - before;
    if (this.whole && this.size > SPLIT_ABOVE) this.reshape(SHARDS);
  }

  delete(key: string): void {
    if (this.mapOf(key).delete(key)) this.size--;
    if (!this.whole && this.size < JOIN_BELOW) this.reshape(1);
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
   * moment. One that is added meanwhile may be missed.
   */
  *entries(): Generator<[string, Value]> {
    for (const map of this.maps) {
      for (const key of map.keys()) {
        const value = this.get(key);
        if (value !== undefined) yield [key, value];
      }
    }
  }

  shardOf(key: string): Map<string, Value> {
    return this.maps[shardNumberOf(key)]!;
  }

  private mapOf(key: string): Map<string, Value> {
    return this.whole ?? this.shardOf(key);
  }

  private reshape(count: number): void {
    const old = this.maps;
    this.maps = Array.from({ length: count }, () => new Map<string, Value>());
    this.whole = count === 1 ? this.maps[0] : undefined;
    this.cursor = undefined;
    this.cursorMap = 0;
    for (const map of old) map.forEach((value, key) => this.mapOf(key).set(key, value));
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
