import type { Decision } from '../../types/decision';
import type { Priority } from '../../types/limiter';
import type { Awaitable } from './awaitable';

/** Reads something from a request. It may be async. */
export type FromRequest<Request, Value> = (request: Request) => Awaitable<Value>;

/** The value of a header. One whose name suggests a credential turns `secretKeys` on. */
export interface HeaderKey {
  header: string;
}

/** The client's address, as far as the framework trusts its proxies. */
export interface AddressKey {
  /** The prefix length of one IPv6 client. @default 56 */
  ipv6Subnet: number;
}

export interface RequestLimit<Name extends string, Request> {
  policy: Name;
  /** @default the client's address */
  key?: FromRequest<Request, string | undefined> | HeaderKey | AddressKey | undefined;
  /** Tokens, or the name of one of the policy's `costs`. @default 1 */
  cost?: number | string | FromRequest<Request, number | string | undefined> | undefined;
  plan?: string | FromRequest<Request, string | undefined> | undefined;
  parentKeys?: FromRequest<Request, Record<string, string> | undefined> | undefined;
}

/** `standard`: `RateLimit` and `RateLimit-Policy`. `legacy`: `X-RateLimit-*`. */
export type HeaderStyle = 'standard' | 'legacy' | 'both' | 'none';

interface SharedOptions<Request> {
  /** Lets a request through with no charge. */
  skip?: FromRequest<Request, boolean> | undefined;
  /** `Retry-After` is sent whatever the style. @default "standard" */
  headers?: HeaderStyle | undefined;
  /** How a request waits, under a policy with `whenEmpty: "wait"`: as the options of `take`. */
  priority?: Priority | FromRequest<Request, Priority | undefined> | undefined;
  tenant?: string | FromRequest<Request, string | undefined> | undefined;
  maxWait?: number | string | FromRequest<Request, number | string | undefined> | undefined;
  /** With "handler", a client that leaves frees no slot until its handler has ended. @default "response" */
  holdUntil?: 'response' | 'handler' | undefined;
}

/** One limit, or several `limits` that are charged all or nothing. */
export type HttpOptions<Name extends string, Request> = SharedOptions<Request> &
  (
    | (RequestLimit<Name, Request> & { limits?: never })
    | { limits: readonly RequestLimit<Name, Request>[]; policy?: never }
  );

export interface RejectionOption<Request, Response> {
  /** Answers a rejected request in place of the problem document. Status and headers are set. */
  onRejected?: ((decision: Decision, request: Request, response: Response) => unknown) | undefined;
}
