import type {
  Histogram,
  LimiterStats,
  LimiterStatus,
  PolicyStats,
  PriorityStats,
} from '../types/stats';

export interface Sample {
  suffix?: '_bucket' | '_sum' | '_count';
  labels: Record<string, string | number>;
  value: number;
}

export interface MetricDefinition {
  name: string;
  type: 'counter' | 'gauge' | 'histogram';
  help: string;
  samples(stats: LimiterStats): Sample[];
}

const STATUSES: LimiterStatus[] = ['standalone', 'connected', 'disconnected', 'unauthorised'];

const samplesOf = (value: number | Sample[]): Sample[] =>
  typeof value === 'number' ? [{ labels: {}, value }] : value;

function perPolicy(
  type: MetricDefinition['type'],
  name: string,
  help: string,
  read: (policy: PolicyStats) => number | Sample[],
): MetricDefinition {
  return {
    name: `spillway_sdk_${name}`,
    type,
    help,
    samples: ({ service, policies }) =>
      policies.flatMap((stats) =>
        samplesOf(read(stats)).map((sample) => ({
          ...sample,
          labels: { service, policy: stats.policy, ...sample.labels },
        })),
      ),
  };
}

const byOutcome = (counts: Record<string, number>): Sample[] =>
  Object.entries(counts).map(([outcome, value]) => ({ labels: { outcome }, value }));

function inSeconds({ boundsMs, counts }: Histogram, sumMs: number): Sample[] {
  let total = 0;
  const buckets = [...boundsMs.map((ms) => ms / 1000), '+Inf'].map((le, index): Sample => {
    total += counts[index] ?? 0;
    return { suffix: '_bucket', labels: { le }, value: total };
  });
  return [
    ...buckets,
    { suffix: '_sum', labels: {}, value: sumMs / 1000 },
    { suffix: '_count', labels: {}, value: total },
  ];
}

/** Only for the priorities whose calls have waited, or wait or hold slots now. */
function byPriority(
  read: (stats: PriorityStats) => number | Sample[],
): (policy: PolicyStats) => Sample[] {
  return (policy) =>
    Object.entries(policy.byPriority)
      .filter(([, { waited, waiting, running }]) => waited + waiting + running > 0)
      .flatMap(([priority, stats]) =>
        samplesOf(read(stats)).map((sample) => ({
          ...sample,
          labels: { priority, ...sample.labels },
        })),
      );
}

/** No label holds a key or a tenant, so the number of series does not depend on traffic. */
export const METRICS: MetricDefinition[] = [
  perPolicy('counter', 'decisions_total', 'Calls, admitted or by reason of rejection.', (stats) =>
    byOutcome({ admitted: stats.admitted, ...stats.rejected }),
  ),
  perPolicy('counter', 'tokens_total', 'Tokens that calls asked for.', (stats) =>
    byOutcome({ admitted: stats.admittedTokens, rejected: stats.rejectedTokens }),
  ),
  perPolicy(
    'counter',
    'shadow_rejections_total',
    'Calls admitted only by shadow mode.',
    (stats) => stats.shadowRejected,
  ),
  perPolicy('histogram', 'wait_seconds', 'Waits of the calls that were delayed.', (stats) =>
    inSeconds(stats.waits, stats.waitedMs),
  ),
  perPolicy(
    'counter',
    'remote_decisions_total',
    'Decisions that waited for the server.',
    (stats) => stats.remoteDecisions,
  ),
  perPolicy(
    'counter',
    'outage_decisions_total',
    'Decisions made without the server.',
    (stats) => stats.outageDecisions,
  ),
  perPolicy(
    'counter',
    'recalls_total',
    'Leases that the server asked back.',
    (stats) => stats.recalls,
  ),
  perPolicy(
    'counter',
    'evicted_keys_total',
    'Buckets forgotten to stay within maxKeys.',
    (stats) => stats.evictedKeys,
  ),
  perPolicy('gauge', 'keys', 'Buckets in memory.', (stats) => stats.keys),
  perPolicy('gauge', 'waiting_calls', 'Calls that wait for tokens.', (stats) => stats.waiting),
  perPolicy(
    'gauge',
    'unreleased_calls',
    'Calls that hold a maxConcurrent slot.',
    (stats) => stats.unreleased,
  ),
  perPolicy(
    'histogram',
    'priority_wait_seconds',
    'Waits of the calls that were delayed, by priority.',
    byPriority(({ waits, waitedMs }) => inSeconds(waits, waitedMs)),
  ),
  perPolicy(
    'gauge',
    'priority_waiting_calls',
    'Calls that wait, by priority.',
    byPriority(({ waiting }) => waiting),
  ),
  perPolicy(
    'gauge',
    'priority_running_calls',
    'Calls that hold a maxConcurrent slot, by priority.',
    byPriority(({ running }) => running),
  ),
  {
    name: 'spillway_sdk_status',
    type: 'gauge',
    help: 'Limiters in each state of connection.',
    samples: ({ service, status: current }) =>
      STATUSES.map((status) => ({
        labels: { service, status },
        value: Number(status === current),
      })),
  },
  {
    name: 'spillway_sdk_buffered_rows',
    type: 'gauge',
    help: 'Rows of usage that wait to be sent.',
    samples: ({ service, bufferedRows }) => [{ labels: { service }, value: bufferedRows }],
  },
];
