import { Injectable } from '@nestjs/common';
import { MAX_ENVOY_ENTRIES, type UnmatchedShape } from '@spillway/contracts';
import { Broadcast, Jobs, Topic } from '../../platform';
import type { Entry } from './descriptor-index';

/** A gateway has a shape for each of its rules, so this is above real use. */
const MOST_SHAPES = 200;
const MOST_NAME_LENGTH = 200;
const KEPT_MS = 3_600_000;
const SHARE_MS = 1000;

const SEEN = new Topic<[shape: string, calls: number][]>('envoy-unmatched');

/** The descriptors that passed for want of a policy, on any replica. They are kept in memory only. */
@Injectable()
export class UnmatchedShapes {
  /** Both are by shape: its domain and keys, as JSON. */
  private readonly unshared = new Map<string, number>();
  private readonly seen = new Map<string, { calls: number; lastSeenMs: number }>();

  constructor(broadcast: Broadcast, jobs: Jobs) {
    jobs.every('envoy-unmatched', SHARE_MS, () => {
      if (this.unshared.size > 0) broadcast.publish(SEEN, [...this.unshared]);
      this.unshared.clear();
    });
    broadcast.subscribe(SEEN, (shapes) => shapes.forEach((shape) => this.remember(...shape)));
  }

  count(domain: string, entries: readonly Entry[]): void {
    const names = [domain, ...entries.slice(0, MAX_ENVOY_ENTRIES + 1).map(({ key }) => key)];
    const shape = JSON.stringify(names.map((name) => name.slice(0, MOST_NAME_LENGTH)));
    const calls = this.unshared.get(shape) ?? 0;
    if (calls > 0 || this.unshared.size < MOST_SHAPES) this.unshared.set(shape, calls + 1);
  }

  /** Those that still match nothing are back with their next call. */
  forget(): void {
    this.unshared.clear();
    this.seen.clear();
  }

  list(): UnmatchedShape[] {
    return [...this.seen]
      .filter(([, { lastSeenMs }]) => lastSeenMs > Date.now() - KEPT_MS)
      .map(([shape, { calls, lastSeenMs }]) => {
        const [domain, ...keys] = JSON.parse(shape) as [string, ...string[]];
        return { domain, keys, calls, lastSeenAt: new Date(lastSeenMs).toISOString() };
      })
      .sort((a, b) => b.calls - a.calls);
  }

  /** The map is in order of last sight. */
  private remember(shape: string, calls: number): void {
    const earlier = this.seen.get(shape)?.calls ?? 0;
    this.seen.delete(shape);
    this.seen.set(shape, { calls: earlier + calls, lastSeenMs: Date.now() });
    if (this.seen.size > MOST_SHAPES) this.seen.delete(this.seen.keys().next().value!);
  }
}
