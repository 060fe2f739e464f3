import { Topic, type Broadcast, type Jobs } from '../../platform';

/** A gateway has a shape of descriptor for each of its rules, so this is above real use. */
const MAX_ITEMS = 200;
const KEPT_MS = 3_600_000;
const SHARE_MS = 1000;

/** How often each of a few things was seen lately, on any replica. They are kept in memory only. */
export class RecentSightings<Item extends object> {
  /** Both are by the item as JSON. */
  private readonly unshared = new Map<string, number>();
  private readonly seen = new Map<string, { calls: number; lastSeenMs: number }>();

  constructor(name: string, broadcast: Broadcast, jobs: Jobs) {
    const topic = new Topic<[item: string, calls: number][]>(name);
    jobs.every(name, SHARE_MS, () => {
      if (this.unshared.size > 0) broadcast.publish(topic, [...this.unshared]);
      this.unshared.clear();
    });
    broadcast.subscribe(topic, (items) => items.forEach((item) => this.remember(...item)));
  }

  count(item: Item): void {
    const json = JSON.stringify(item);
    const calls = this.unshared.get(json) ?? 0;
    if (calls > 0 || this.unshared.size < MAX_ITEMS) this.unshared.set(json, calls + 1);
  }

  /** Those that still occur are back with their next call. */
  forget(): void {
    this.unshared.clear();
    this.seen.clear();
  }

  /** Most calls first. */
  list(): (Item & { calls: number; lastSeenAt: string })[] {
    return [...this.seen]
      .filter(([, { lastSeenMs }]) => lastSeenMs > Date.now() - KEPT_MS)
      .map(([json, { calls, lastSeenMs }]) => ({
        ...(JSON.parse(json) as Item),
        calls,
        lastSeenAt: new Date(lastSeenMs).toISOString(),
      }))
      .sort((a, b) => b.calls - a.calls);
  }

  /** The map is in order of last sight. */
  private remember(json: string, calls: number): void {
    const earlier = this.seen.get(json)?.calls ?? 0;
    this.seen.delete(json);
    this.seen.set(json, { calls: earlier + calls, lastSeenMs: Date.now() });
    if (this.seen.size > MAX_ITEMS) this.seen.delete(this.seen.keys().next().value!);
  }
}
