import type { KeyAddress, KeyWork, Pending } from './key-work';

/** The work that waits for a round, by key. */
export class WorkQueues {
  private readonly byName = new Map<string, KeyWork>();
  private readonly queues = new Map<string, KeyWork[]>();

  get isEmpty(): boolean {
    return this.byName.size === 0;
  }

  add(address: KeyAddress, pending: Pending): void {
    const work = this.byName.get(address.name);
    if (work) work.pending.push(pending);
    else this.start({ address, pending: [pending] });
  }

  /** Ahead of the key's newer steps. */
  putBack(address: KeyAddress, pending: Pending[]): void {
    const work = this.byName.get(address.name);
    if (work) work.pending.unshift(...pending);
    else this.start({ address, pending, isRetry: true });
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

  private start(work: KeyWork): void {
    const { name, queue } = work.address;
    this.byName.set(name, work);
    if (!this.queues.get(queue)?.push(work)) this.queues.set(queue, [work]);
  }
}
