import type { LimiterOptions, LimiterStats } from '@spillway/sdk';
import { startNode, type Child } from '@spillway/testbed';
import { join } from 'node:path';

export interface Call {
  policy: string;
  key: string;
  startMs: number;
  endMs: number;
  allowed: boolean;
  reason: string;
  limit: number;
  remaining: number;
}

/** A process with a limiter. Give it one command at a time. */
export class Service {
  readonly child: Child;

  constructor(options: LimiterOptions) {
    const script = join(import.meta.dirname, 'service-process.js');
    this.child = startNode(script, [JSON.stringify({ service: 'shop', ...options })], {
      ipc: true,
    });
  }

  static start(options: LimiterOptions) {
    return new Service(options).untilStatus('connected');
  }

  async untilStatus(status: LimiterStats['status']) {
    await this.child.until(
      `the limiter to be ${status}`,
      async () => (await this.stats()).status === status,
    );
    return this;
  }

  stats() {
    return this.run<LimiterStats>('stats');
  }

  /** So many calls at once. */
  burst(policy: string, key: string, count = 1, cost = 1) {
    return this.run<Call[]>('burst', policy, key, count, cost);
  }

  /** Calls until one would have to ask the server, or is refused. Returns how many passed. */
  takeInProcess(policy: string, key: string, most: number) {
    return this.run<number>('takeInProcess', policy, key, most);
  }

  untilAllowances(policy: string) {
    return this.child.until('allowances', () => this.takeInProcess(policy, crypto.randomUUID(), 1));
  }

  /** Steady calls, until `rest`. */
  drive(policy: string, key: string, perSecond: number) {
    return this.run('drive', policy, key, perSecond);
  }

  /** Stops driving, and returns the calls made. */
  rest() {
    return this.run<Call[]>('rest');
  }

  /** Resolves once the process has ended by itself. */
  async close() {
    await this.run('close');
    return this.child.exited;
  }

  /** Ends by `process.exit`, with the limiter open. Returns 1 if that last call was admitted, or 0. */
  async takeAndExit(policy: string, key: string) {
    this.child.process.send({ command: 'takeAndExit', args: [policy, key] });
    return (await this.child.exited).code!;
  }

  private async run<Result>(command: string, ...args: unknown[]) {
    return (await this.child.ask<{ result: Result }>({ command, args })).result;
  }
}

export async function fromAll<Item>(
  services: Service[],
  each: (service: Service) => Promise<Item[]>,
) {
  return (await Promise.all(services.map(each))).flat();
}
