import { Injectable } from '@nestjs/common';
import { Identity } from './identity';
import { Logger } from './logger';
import { SharedRedis } from './redis';
import { isRefusal } from './redis-rights';

/** A kind of message, which must survive JSON. Declare each once: `new Topic<Payload>('name')`. */
export class Topic<Payload = void> {
  declare readonly payload: Payload;
  constructor(readonly name: string) {}
}

const REFUSAL_LOG_MS = 60_000;

type Listener<Payload> = (payload: Payload) => unknown;

/**
 * Tells every replica, this one included, that something happened. Between replicas a message
 * travels by Redis and may be lost, so it is only ever a hint to look sooner.
 */
@Injectable()
export class Broadcast {
  private readonly listeners = new Map<string, Set<Listener<never>>>();
  private lastSubscription: Promise<unknown> | undefined;
  private refusalLoggedAtMs = -Infinity;

  constructor(
    private readonly redis: SharedRedis,
    private readonly identity: Identity,
    private readonly logger: Logger,
  ) {
    redis.subscriber?.on('message', (channel: string, message: string) =>
      this.receive(channel, message),
    );
    redis.subscriber?.on('ready', () =>
      this.listeners.forEach((_, channel) => this.listenOn(channel)),
    );
  }

  /** This replica's listeners are called before it returns. */
  publish<Payload>(topic: Topic<Payload>, payload: Payload): void {
    const channel = this.redis.prefix + topic.name;
    this.redis.client
      ?.publish(channel, JSON.stringify({ from: this.identity.replicaId, payload }))
      .catch((error: unknown) => this.logRefusal(error));
    this.deliver(channel, payload);
  }

  /** Returns the function that unsubscribes. */
  subscribe<Payload>(topic: Topic<Payload>, listener: Listener<Payload>): () => void {
    const channel = this.redis.prefix + topic.name;
    const listeners = this.listeners.get(channel) ?? new Set();
    if (!this.listeners.has(channel)) this.listenOn(channel);
    this.listeners.set(channel, listeners.add(listener));
    return () => listeners.delete(listener);
  }

  /** Resolves once Redis has confirmed the subscriptions made so far. */
  async subscribed(): Promise<void> {
    await this.lastSubscription;
  }

  /** A subscription that fails is made again when the connection is back. */
  private listenOn(channel: string): void {
    this.lastSubscription = this.redis.subscriber
      ?.subscribe(channel)
      .catch((error: unknown) => this.logRefusal(error));
  }

  /** A right that is withdrawn after the start. An outage is logged by the connection. */
  private logRefusal(error: unknown): void {
    if (!isRefusal(error) || performance.now() - this.refusalLoggedAtMs < REFUSAL_LOG_MS) return;
    this.refusalLoggedAtMs = performance.now();
    this.logger.error(`Redis refuses messages between replicas: ${error.message}`);
  }

  private receive(channel: string, message: string): void {
    try {
      const { from, payload } = JSON.parse(message) as { from: string; payload: unknown };
      if (from !== this.identity.replicaId) this.deliver(channel, payload);
    } catch (err) {
      this.logger.warn({ err, channel }, 'Ignored an unreadable message from Redis');
    }
  }

  private deliver(channel: string, payload: unknown): void {
    const report = (err: unknown): void => this.logger.error({ err, channel }, 'A listener failed');
    for (const listener of this.listeners.get(channel) ?? []) {
      try {
        const result = listener(payload as never);
        if (result instanceof Promise) result.catch(report);
      } catch (err) {
        report(err);
      }
    }
  }
}
