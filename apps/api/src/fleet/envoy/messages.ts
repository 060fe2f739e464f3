// The parts of Envoy's rls.proto (v3) and of gRPC's health.proto that are used, under their field numbers.
import type { fromJSON } from '@grpc/proto-loader';
import type { DescriptorEntry } from './descriptor-index';

export const RATE_LIMIT_SERVICE = 'envoy.service.ratelimit.v3.RateLimitService';
export const HEALTH_SERVICE = 'grpc.health.v1.Health';

export const CODES = { ok: 1, overLimit: 2 };
export const UNITS = { second: 1, minute: 2, hour: 3, day: 4, month: 5, year: 6, week: 7 };
export const HEALTH = { serving: 1, notServing: 2, unknownService: 3 };

export interface UnitLimit {
  requestsPerUnit: number;
  unit: number;
}

export interface Descriptor {
  entries: DescriptorEntry[];
  limit: UnitLimit | null;
  hitsAddend: { value: number } | null;
  isNegativeHits: boolean;
}

export interface RateLimitRequest {
  domain: string;
  descriptors: Descriptor[];
  hitsAddend: number;
}

export interface DescriptorStatus {
  code: number;
  currentLimit?: UnitLimit & { name: string };
  limitRemaining?: number;
  durationUntilReset?: { seconds: number };
}

export interface RateLimitResponse {
  overallCode: number;
  statuses: DescriptorStatus[];
  responseHeadersToAdd?: DescriptorEntry[];
  rawBody?: Buffer;
}

/** An enum travels as a number does. */
const message = (
  fields: Record<string, [id: number, type: string, rule?: 'repeated']>,
): object => ({
  fields: Object.fromEntries(
    Object.entries(fields).map(([name, [id, type, rule]]) => [name, { id, type, rule }]),
  ),
});

function inPackageOf(service: string, methods: object): Record<string, object> {
  const [name, ...rest] = service.split('.');
  return {
    [name!]: rest.length > 0 ? { nested: inPackageOf(rest.join('.'), methods) } : { methods },
  };
}

const HEALTH_CALL = { requestType: 'HealthRequest', responseType: 'HealthResponse' };

export const SCHEMA: Parameters<typeof fromJSON>[0] = {
  nested: {
    ...inPackageOf(RATE_LIMIT_SERVICE, {
      ShouldRateLimit: { requestType: 'Request', responseType: 'Response' },
    }),
    ...inPackageOf(HEALTH_SERVICE, {
      Check: HEALTH_CALL,
      Watch: { ...HEALTH_CALL, responseStream: true },
    }),
    Request: message({
      domain: [1, 'string'],
      descriptors: [2, 'Descriptor', 'repeated'],
      hitsAddend: [3, 'uint32'],
    }),
    Descriptor: message({
      entries: [1, 'Entry', 'repeated'],
      limit: [2, 'Limit'],
      hitsAddend: [3, 'UInt64Value'],
      isNegativeHits: [4, 'bool'],
    }),
    Entry: message({ key: [1, 'string'], value: [2, 'string'] }),
    UInt64Value: message({ value: [1, 'uint64'] }),
    Response: message({
      overallCode: [1, 'int32'],
      statuses: [2, 'Status', 'repeated'],
      responseHeadersToAdd: [3, 'Entry', 'repeated'],
      rawBody: [5, 'bytes'],
    }),
    Status: message({
      code: [1, 'int32'],
      currentLimit: [2, 'Limit'],
      limitRemaining: [3, 'uint32'],
      durationUntilReset: [4, 'Duration'],
    }),
    Limit: message({ requestsPerUnit: [1, 'uint32'], unit: [2, 'int32'], name: [3, 'string'] }),
    Duration: message({ seconds: [1, 'int64'] }),
    HealthRequest: message({ service: [1, 'string'] }),
    HealthResponse: message({ status: [1, 'int32'] }),
  },
};
