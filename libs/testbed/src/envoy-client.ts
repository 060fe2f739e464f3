import type { ChannelCredentials, Client, ClientUnaryCall, ServiceDefinition } from '@grpc/grpc-js';
import { join } from 'node:path';
import { REPOSITORY_ROOT } from './folders';
import { LOOPBACK } from './ports';

export interface EnvoyQuestion {
  domain: string;
  descriptors: {
    entries: { key: string; value: string }[];
    limit?: { requestsPerUnit: number; unit: string };
    hitsAddend?: { value: number };
    isNegativeHits?: boolean;
  }[];
  hitsAddend?: number;
}

export interface EnvoyAnswer {
  overallCode: 'OK' | 'OVER_LIMIT';
  statuses: {
    code: 'OK' | 'OVER_LIMIT';
    currentLimit: { name: string; requestsPerUnit: number; unit: string } | null;
    limitRemaining: number;
    durationUntilReset: { seconds: number } | null;
  }[];
  responseHeadersToAdd: { key: string; value: string }[];
  rawBody: Buffer;
}

export interface EnvoyClient {
  readonly channel: Client;
  ask(question: EnvoyQuestion, signal?: AbortSignal): Promise<EnvoyAnswer>;
}

/** "a=1 b=2" as a descriptor. */
export function descriptorOf(text: string): EnvoyQuestion['descriptors'][number] {
  const pairs = text.split(' ').map((pair) => pair.split('='));
  return { entries: pairs.map(([key, value]) => ({ key: key!, value: value! })) };
}

export async function loadEnvoyService(): Promise<ServiceDefinition> {
  const { load } = await import('@grpc/proto-loader');
  const file = join(REPOSITORY_ROOT, 'libs/testbed/src/envoy.proto');
  const definitions = await load(file, { enums: String, longs: Number, defaults: true });
  return definitions['envoy.service.ratelimit.v3.RateLimitService'] as ServiceDefinition;
}

/** Asks as Envoy's rate-limit filter does. Close its `channel` afterwards. */
export async function connectAsEnvoy(
  port: number,
  token?: string,
  tls?: ChannelCredentials,
): Promise<EnvoyClient> {
  const [grpc, service] = await Promise.all([import('@grpc/grpc-js'), loadEnvoyService()]);
  const { path, requestSerialize, responseDeserialize } = service['ShouldRateLimit']!;
  const channel = new grpc.Client(`${LOOPBACK}:${port}`, tls ?? grpc.credentials.createInsecure(), {
    'grpc.ssl_target_name_override': 'localhost',
  });
  const metadata = new grpc.Metadata();
  if (token) metadata.set('authorization', `Bearer ${token}`);
  const ask: EnvoyClient['ask'] = (question, signal) =>
    new Promise((resolve, reject) => {
      const call: ClientUnaryCall = channel.makeUnaryRequest(
        path,
        requestSerialize,
        responseDeserialize,
        question,
        metadata,
        (error, answer) => (error ? reject(error) : resolve(answer)),
      );
      signal?.addEventListener('abort', () => call.cancel());
    });
  return { channel, ask };
}
