import { randomInt } from 'node:crypto';
import { isIP } from 'node:net';
import { checkServerIdentity, type ConnectionOptions } from 'node:tls';
import { Cluster, Redis, type RedisOptions } from 'ioredis';
import type { Identity } from './identity';
import type { Logger } from './logger';
import { isRefusal, KEY_ROOT, probeRedis } from './redis-rights';
import { causeOf, StartupError } from './startup-error';

export type RedisClient = Redis | Cluster;

const retryDelayMs = (attempt: number): number => Math.min(attempt * 100, 1000);

/** A primary that goes silent closes no connection, so a failover is noticed only by looking. */
const LOOK_INTERVAL_MS = 2000;

/** A command fails at once while Redis is away, rather than wait to be sent: callers decide what is safe. */
const FAIL_FAST = {
  connectTimeout: 5000,
  commandTimeout: 2000,
  maxRetriesPerRequest: 0,
  autoResendUnfulfilledCommands: false,
} satisfies RedisOptions;

/** The Redis or Valkey at REDIS_URL, single node or Cluster. */
export class SharedRedis {
  /** Starts every key and channel, so that installations can share one Redis. */
  readonly prefix: string;

  /** Both clients are undefined without REDIS_URL. `subscriber` belongs to `Broadcast`. */
  private constructor(
    identity: Identity,
    readonly client?: RedisClient,
    readonly subscriber?: Redis,
  ) {
    this.prefix = `${KEY_ROOT}${identity.installationId.slice(0, 8)}:`;
  }

  static async open(
    url: string | undefined,
    identity: Identity,
    logger: Logger,
  ): Promise<SharedRedis> {
    if (!url) return new SharedRedis(identity);
    const node = new Redis(url, {
      ...FAIL_FAST,
      lazyConnect: true,
      enableOfflineQueue: false,
      retryStrategy: retryDelayMs,
      // `Broadcast` does it. The library leaves a refusal unhandled, which ends the process.
      autoResubscribe: false,
      // After a failover the old primary answers as a replica, until we connect to the new one.
      reconnectOnError: ({ message }) => message.includes('READONLY'),
    });
    const { host, tls } = node.options;
    // Node names no host in the handshake unless told to, and hosted services route by that name.
    if (tls && !isIP(host!)) node.options.tls = { servername: host };
    const probe = await connect(node.duplicate());
    const { isCluster } = await probeRedis(probe)
      .catch((error: unknown) => {
        throw new StartupError(`Cannot use REDIS_URL: ${causeOf(error)}`);
      })
      .finally(() => probe.disconnect());
    const client = await connect(isCluster ? clusterOf(node.options) : node);
    const subscriber = await connect(node.duplicate());
    if (client instanceof Cluster) roam(subscriber, client);
    else reconnectWhenSilent(client);
    reconnectWhenSilent(subscriber);
    logOutages(client, logger);
    return new SharedRedis(identity, client, subscriber);
  }

  /** The nodes that hold keys. */
  primaries(): Redis[] {
    const { client } = this;
    return client instanceof Cluster ? client.nodes('master') : [client!];
  }

  /** What INFO says on each primary, or undefined where Redis refuses the command. */
  async infos(): Promise<string[] | undefined> {
    try {
      return await Promise.all(this.primaries().map((node) => node.info()));
    } catch (error) {
      if (isRefusal(error)) return undefined;
      throw error;
    }
  }

  close(): void {
    this.client?.disconnect();
    this.subscriber?.disconnect();
  }
}

async function connect<Client extends RedisClient>(client: Client): Promise<Client> {
  // The rejection says only that the connection closed; the event says why.
  let cause: unknown;
  client.on('error', (error) => (cause = error));
  try {
    await client.connect();
    return client;
  } catch (error) {
    client.disconnect();
    throw new StartupError(`Cannot connect to REDIS_URL: ${causeOf(cause ?? error)}`);
  }
}

function clusterOf(seed: RedisOptions): Cluster {
  const { host, port, username, password } = seed;
  // Nodes go by their addresses unless set up otherwise, so the name in the URL vouches for them too.
  const tls: ConnectionOptions | undefined = seed.tls && {
    checkServerIdentity: (name, certificate) =>
      checkServerIdentity(host!, certificate) && checkServerIdentity(name, certificate),
  };
  return new Cluster([{ host, port }], {
    lazyConnect: true,
    enableOfflineQueue: false,
    clusterRetryStrategy: retryDelayMs,
    slotsRefreshInterval: LOOK_INTERVAL_MS,
    // Keep host names, which TLS certificates are issued to.
    dnsLookup: (name, done) => done(null, name),
    redisOptions: { ...FAIL_FAST, username, password, tls },
  });
}

/**
 * Every node of a Cluster hears all that is published, so any will do. The library's own choice of
 * one retries without pause for as long as the Cluster is down.
 */
function roam(subscriber: Redis, cluster: Cluster): void {
  subscriber.on('reconnecting', () => {
    const nodes = cluster.nodes();
    if (nodes.length === 0) return;
    const { host, port, tls } = nodes[randomInt(nodes.length)]!.options;
    Object.assign(subscriber.options, { host, port, tls });
  });
}

/** The address may have moved to a new primary. The library's `socketTimeout` outlives its socket. */
function reconnectWhenSilent(client: Redis): void {
  let timer: NodeJS.Timeout | undefined;
  const ping = (): void =>
    void client.ping().catch(({ message }: Error) => {
      if (client.status === 'ready' && message === 'Command timed out') client.disconnect(true);
    });
  const watch = (): void => void (timer = setInterval(ping, LOOK_INTERVAL_MS).unref());
  client.on('ready', watch).on('close', () => clearInterval(timer));
  watch();
}

function logOutages(client: RedisClient, logger: Logger): void {
  let away = false;
  client.on('reconnecting', () => {
    if (!away) logger.error('Lost the connection to Redis; retrying');
    away = true;
  });
  client.on('ready', () => {
    if (away) logger.info('Connected to Redis again');
    away = false;
  });
}
