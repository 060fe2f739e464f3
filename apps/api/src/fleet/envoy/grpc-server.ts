import type * as Grpc from '@grpc/grpc-js';
import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import type { IncomingMessage } from 'node:http';
import { isIPv6 } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { Authenticator } from '../../access';
import {
  isDatabaseUnavailable,
  Jobs,
  Lifecycle,
  Logger,
  Problem,
  Settings,
  StartupError,
} from '../../platform';
import { Ledger } from '../ledger/ledger';
import { EnvoyService } from './envoy.service';
import {
  HEALTH,
  HEALTH_SERVICE,
  RATE_LIMIT_SERVICE,
  SCHEMA,
  type RateLimitRequest,
  type RateLimitResponse,
} from './messages';
import { tlsCredentials } from './tls';

const MAX_REQUEST_BYTES = 256 * 1024;
const MAX_CALLS_PER_CONNECTION = 10_000;
const MAX_WATCHERS = 1000;
const WATCH_MS = 500;
const DRAIN_MS = 1000;

/** gRPC's codes, by the status of a Problem. */
const GRPC_CODES: Record<number, number> = {
  400: 3,
  401: 16,
  403: 7,
  404: 5,
  408: 1,
  429: 8,
  503: 14,
};
const GRPC_INTERNAL = 13;

type Call = Grpc.ServerUnaryCall<RateLimitRequest, RateLimitResponse>;
type HealthRequest = { service: string };
type Watcher = Grpc.ServerWritableStream<HealthRequest, { status: number }>;

/** Serves Envoy's RateLimitService, and gRPC's health service, on SPILLWAY_ENVOY_PORT. */
@Injectable()
export class GrpcServer implements OnApplicationBootstrap {
  port: number | null = null;
  /** Each with what it was last told. */
  private readonly watchers = new Map<Watcher, number | undefined>();

  constructor(
    private readonly envoy: EnvoyService,
    private readonly authenticator: Authenticator,
    private readonly ledger: Ledger,
    private readonly settings: Settings,
    private readonly lifecycle: Lifecycle,
    private readonly jobs: Jobs,
    private readonly logger: Logger,
  ) {}

  async onApplicationBootstrap(): Promise<void> {
    const port = this.settings.envoyPort;
    if (port === undefined) return;
    // Only now, since they are slow to load.
    const [grpc, loader] = await Promise.all([
      import('@grpc/grpc-js'),
      import('@grpc/proto-loader'),
    ]);
    grpc.setLogVerbosity(grpc.logVerbosity.NONE);
    const services = loader.fromJSON(SCHEMA, { defaults: true, longs: Number });
    const server = new grpc.Server({
      'grpc.max_receive_message_length': MAX_REQUEST_BYTES,
      'grpc.max_concurrent_streams': MAX_CALLS_PER_CONNECTION,
      'grpc.enable_channelz': 0,
    });
    server.addService(services[RATE_LIMIT_SERVICE] as Grpc.ServiceDefinition, {
      ShouldRateLimit: (call: Call, done: Grpc.sendUnaryData<RateLimitResponse>) =>
        this.answer(call).then(
          (response) => done(null, response),
          (error: unknown) => done(this.statusOf(error)),
        ),
    });
    server.addService(services[HEALTH_SERVICE] as Grpc.ServiceDefinition, {
      Check: ({ request }: { request: HealthRequest }, done: Grpc.sendUnaryData<object>) => {
        const status = this.healthOf(request);
        if (status === HEALTH.unknownService)
          done(this.statusOf(Problem.notFound('No such service')));
        else done(null, { status });
      },
      Watch: (watcher: Watcher) => this.watch(watcher),
    });

    const { host } = this.settings;
    const address = `${isIPv6(host) ? `[${host}]` : host}:${port}`;
    const tls = tlsCredentials(grpc, this.settings);
    const bind = promisify(server.bindAsync.bind(server));
    this.port = await bind(address, tls ?? grpc.ServerCredentials.createInsecure()).catch(
      (error: Error) => {
        throw new StartupError(`Cannot listen on SPILLWAY_ENVOY_PORT ${port}: ${error.message}`);
      },
    );
    this.jobs.every('envoy-health', WATCH_MS, () => this.tellWatchers());
    this.stopWith(server);
    this.logger.info(
      { port: this.port, tls: tls !== undefined },
      "Serving Envoy's rate-limit protocol",
    );
  }

  /** The calls that wait for tokens are refused by a later step, so this one must not wait for them. */
  private stopWith(server: Grpc.Server): void {
    let drained: Promise<unknown> | undefined;
    this.lifecycle.onShutdown('connections', () => {
      this.tellWatchers();
      for (const watcher of this.watchers.keys()) watcher.end();
      this.watchers.clear();
      drained = new Promise((resolve) => server.tryShutdown(resolve));
    });
    this.lifecycle.onShutdown('flush', async () => {
      await Promise.race([drained, sleep(DRAIN_MS, undefined, { ref: false })]);
      server.forceShutdown();
    });
  }

  private async answer(call: Call): Promise<RateLimitResponse> {
    const [authorization] = call.metadata.get('authorization');
    const asRequest = { headers: { authorization } } as IncomingMessage;
    const actor = await this.authenticator.authorize(asRequest, 'sdk');
    return this.envoy.shouldRateLimit(call.request, actor, call);
  }

  private statusOf(error: unknown): Partial<Grpc.StatusObject> {
    if (error instanceof Problem) {
      return { code: GRPC_CODES[error.status] ?? GRPC_INTERNAL, details: error.message };
    }
    this.logger.error({ err: error }, 'A call from Envoy failed');
    const code = isDatabaseUnavailable(error) ? GRPC_CODES[503]! : GRPC_INTERNAL;
    return { code, details: "The server's log has the cause" };
  }

  /** Unlike /readyz, it fails on a server that stands by, so that Envoy asks the one that grants. */
  private healthOf({ service }: HealthRequest): number {
    // The last is the name that Envoy's own service goes by.
    if (!['', RATE_LIMIT_SERVICE, 'ratelimit'].includes(service)) return HEALTH.unknownService;
    return this.ledger.openStore && !this.lifecycle.stopping ? HEALTH.serving : HEALTH.notServing;
  }

  private watch(watcher: Watcher): void {
    if (this.watchers.size >= MAX_WATCHERS) {
      return void watcher.emit('error', this.statusOf(new Problem(429, 'Too many are watching')));
    }
    this.watchers.set(watcher, undefined);
    watcher.once('cancelled', () => this.watchers.delete(watcher));
    this.tellWatchers();
  }

  private tellWatchers(): void {
    for (const [watcher, told] of this.watchers) {
      const status = this.healthOf(watcher.request);
      if (status !== told) watcher.write({ status });
      this.watchers.set(watcher, status);
    }
  }
}
