import { Injectable } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import { LIVE_PATH } from '@spillway/contracts';
import type { FastifyInstance } from 'fastify';
import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from 'prom-client';
import { DirectRoutes, Database, Jobs, Lifecycle, VERSION } from '../platform';

const READINESS_MS = 5000;

/** prom-client's gauges with a counter's suffix, which promtool refuses. */
const MISNAMED = [
  'nodejs_active_handles_total',
  'nodejs_active_requests_total',
  'nodejs_active_resources_total',
];

/** The health of this process. Features add their own metrics to the same registry. */
@Injectable()
export class ServerMetrics {
  constructor(
    registry: Registry,
    http: HttpAdapterHost,
    direct: DirectRoutes,
    database: Database,
    lifecycle: Lifecycle,
    jobs: Jobs,
  ) {
    const registers = [registry];
    collectDefaultMetrics({ register: registry });
    for (const name of MISNAMED) registry.removeSingleMetric(name);
    new Gauge({
      name: 'spillway_build_info',
      help: 'The version of this server.',
      labelNames: ['version'],
      registers,
    }).set({ version: VERSION }, 1);

    // A scrape must not wait for the checks, least of all when they are failing.
    const ready = new Gauge({
      name: 'spillway_ready',
      help: 'Whether this replica should get traffic, as /readyz says.',
      registers,
    });
    ready.set(1);
    jobs.every('readiness-metric', READINESS_MS, async () =>
      ready.set(Number((await lifecycle.reasonsNotReady()).length === 0)),
    );

    const queued: Gauge = new Gauge({
      name: 'spillway_database_queued_queries',
      help: 'Queries that wait for a database connection.',
      registers,
      collect: () => queued.set(database.pool.waitingCount),
    });

    // A route is its pattern, never the URL, which holds names and keys.
    const requests = new Counter({
      name: 'spillway_http_requests_total',
      help: 'HTTP requests answered.',
      labelNames: ['route', 'status'],
      registers,
    });
    const duration = new Histogram({
      name: 'spillway_http_request_duration_seconds',
      help: 'Time to answer an HTTP request, the live stream left out.',
      labelNames: ['route'],
      buckets: [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10],
      registers,
    });
    const count = (route: string, status: number, elapsedMs: number[]): void => {
      requests.inc({ route, status }, elapsedMs.length);
      if (route === `GET ${LIVE_PATH}`) return;
      const { observe } = duration.labels({ route });
      for (const ms of elapsedMs) observe(ms / 1000);
    };
    direct.onAnswered = count;
    http.httpAdapter
      .getInstance<FastifyInstance>()
      .addHook('onResponse', (request, reply, done) => {
        const pattern = request.routeOptions.url;
        const route = pattern === undefined ? 'unknown' : `${request.method} ${pattern}`;
        count(route, reply.statusCode, [reply.elapsedTime]);
        done();
      });
  }
}
