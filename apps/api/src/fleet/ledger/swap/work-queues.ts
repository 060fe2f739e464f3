import type { KeyAddress, KeyWork, Pending } from './key-work';

/** The work that waits for a round, by key. */
export class WorkQueues {
  private readonly byName = new Map<string, KeyWork>();
  private readonly queues = new Map<string, KeyWork[]>();

  get isEmpty(): boolean {
    return this.byName.size === 0;
  }

  /** The steps that wait for this key, to add to. */
  pendingOf(address: KeyAddress): Pending[] {
    let work = this.byName.get(address.name);
    if (!work) {
      this.byName.set(address.name, (work = { address, pending: [] }));
      const queue = this.queues.get(address.queue);
      if (queue) queue.push(work);
      else this.queues.set(address.queue, [work]);
    }
    return work.pending;
  }

  /** Takes an equal part from each queue. Those that had a turn go to the back. */
  take(most: number): KeyWork[] {
    let round: KeyWork[] = [];
    const part = Math.ceil(most / this.queues.size);
    for (const [name, queue] of [...this.queues]) {
      if (round.length >= most) break;
      round = round.concat(queue.splice(0, part));
      this.queues.delete(name);
      if (queue.length > 0) this.queues.set(name, queue);
    }
    for (const { address } of round) this.byName.delete(address.name);
    return round;
  }
}
