import { MAX_TENANT_LENGTH, headerText } from '@spillway/contracts';
import type { TakeRequest, WaitOptions } from '../../types/limiter';
import type { AnyLimiter } from '../../types/remote';
import { addressKey, DEFAULT_IPV6_SUBNET } from './address';
import { andThen, isPending, type Awaitable } from './awaitable';
import { mistake } from './check-options';
import type { Framework } from './framework';
import type { AddressKey, HeaderKey, HttpOptions, RequestLimit } from './options';

/** Errs towards secrecy: an operator can still find a hashed key by pasting it. */
const CREDENTIAL_HEADER = /auth|cookie|key|token|secret|session|password|jwt|credential/;
const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;
const AUTHORIZATION_HEADER = /^(proxy-)?authorization$/;
const AUTHORIZATION_SCHEME = /^\S+\s+/;

/** The client's mistake, where any other missing key is the programmer's. */
export class MissingHeader {
  constructor(readonly name: string) {}
}

type KeyReader<Request> = (request: Request) => Awaitable<string | undefined> | MissingHeader;

function keyReader<Request>(
  limiter: AnyLimiter,
  framework: Framework<Request, never>,
  { policy, key = { ipv6Subnet: DEFAULT_IPV6_SUBNET } }: RequestLimit<string, Request>,
): KeyReader<Request> {
  if (typeof key === 'function') return key;
  const { header, ipv6Subnet = NaN }: Partial<HeaderKey & AddressKey> = key ?? {};
  if (typeof header === 'string' && HEADER_NAME.test(header)) {
    const name = header.toLowerCase();
    const missing = new MissingHeader(header);
    if (CREDENTIAL_HEADER.test(name)) limiter.markKeysSecret(policy);
    const read = (request: Request): string | undefined =>
      headerText(framework.header(request, name));
    if (!AUTHORIZATION_HEADER.test(name)) return (request) => read(request) || missing;
    // "Bearer x" and "bearer  x" are one credential, and must not be two buckets.
    return (request) => read(request)?.replace(AUTHORIZATION_SCHEME, '') || missing;
  }

  if (!Number.isInteger(ipv6Subnet) || ipv6Subnet < 1 || ipv6Subnet > 128) {
    throw mistake('key: must be a function, { header }, or { ipv6Subnet } from 1 to 128');
  }
  const { address } = framework;
  if (!address) throw mistake('key: is required, since a fetch Request has no address');
  return (request) => addressKey(address(request), ipv6Subnet);
}

/** Reads what one limit charges a request. */
export type LimitReader<Request> = (request: Request) => Awaitable<TakeRequest> | MissingHeader;

export function limitReader<Request>(
  limiter: AnyLimiter,
  framework: Framework<Request, never>,
  limit: RequestLimit<string, Request>,
): LimitReader<Request> {
  const { policy, cost, plan, parentKeys } = limit;
  const isFixed = [cost, plan, parentKeys].every((option) => typeof option !== 'function');
  const readKey = keyReader(limiter, framework, limit);

  return (request) => {
    const key = readKey(request);
    if (key instanceof MissingHeader) return key;
    const take = { policy, key, cost, plan, parentKeys };
    return isFixed && !isPending(key)
      ? (take as TakeRequest)
      : resolveFields<TakeRequest, Request>(take, request);
  };
}

/** Reads how a request waits. Undefined where the options say nothing of that. */
export function waitReader<Request>({
  priority,
  tenant,
  maxWait,
}: HttpOptions<string, Request>): ((request: Request) => Awaitable<WaitOptions>) | undefined {
  if ((priority ?? tenant ?? maxWait) === undefined) return undefined;
  return (request) =>
    andThen(resolveFields<WaitOptions, Request>({ priority, tenant, maxWait }, request), (wait) => {
      // It may come straight from a header, and no client should be able to make the limiter throw.
      if (typeof wait.tenant === 'string') wait.tenant = wait.tenant.slice(0, MAX_TENANT_LENGTH);
      return wait;
    });
}

/** Replaces each function by its result and each promise by its value, one after another. */
function resolveFields<Resolved, Request>(
  take: Record<string, unknown>,
  request: Request,
): Awaitable<Resolved> {
  for (const field in take) {
    const option = take[field];
    const value = (take[field] = typeof option === 'function' ? option(request) : option);
    if (!isPending(value)) continue;
    return andThen(value, (settled) =>
      resolveFields<Resolved, Request>({ ...take, [field]: settled }, request),
    );
  }
  // The limiter checks each field, and throws for a key that is undefined.
  return take as unknown as Resolved;
}
