import { SimulatedConnection } from './connection';
import type { Random } from './random';
import type { EventQueue } from './event-queue';

/** The mean delay between a replica and Redis, each way. */
export const STORE_DELAY_US = 200;

/** The ways between replicas and to their store. On one server they take no time and lose nothing. */
export class Replicas {
  /** The chance that a broadcast is lost. */
  loss = 0;
  private readonly channel: SimulatedConnection;
  private readonly toStore: SimulatedConnection[];
  private readonly homes = new Map<string, SimulatedConnection>();

  constructor(
    count: number,
    timeline: EventQueue,
    private readonly random: Random,
  ) {
    const delayUs = (): number => STORE_DELAY_US * random.between(0.2, 1.8);
    this.channel = new SimulatedConnection(timeline, () => 2 * delayUs());
    this.toStore = Array.from({ length: count }, () => new SimulatedConnection(timeline, delayUs));
  }

  get areSeveral(): boolean {
    return this.toStore.length > 1;
  }

  broadcast(deliver: () => void): void {
    if (!this.areSeveral) deliver();
    else if (this.loss === 0 || !this.random.chance(this.loss)) this.channel.send('up', deliver);
  }

  /** Runs `step` at the store, and what it returns back at the replica that `client` uses. */
  reachStore(client: string, step: () => (() => void) | undefined): void {
    if (!this.areSeveral) return step()?.();
    const link = this.homes.get(client) ?? this.random.pick(this.toStore);
    this.homes.set(client, link);
    link.send('up', () => {
      const back = step();
      if (back) link.send('down', back);
    });
  }
}
