import { Inject, mixin, type CanActivate, type ExecutionContext, type Type } from '@nestjs/common';
import { IncomingMessage } from 'node:http';
import type { Decision } from '../../types/decision';
import type { AnyLimiter } from '../../types/remote';
import { andThen } from '../http/awaitable';
import { findDecision } from '../http/charges';
import { mistake } from '../http/check-options';
import { EXPRESS, FASTIFY } from '../http/node-frameworks';
import type { HttpOptions } from '../http/options';
import { RequestLimiter, type RequestResult } from '../http/request-limiter';
import { RateLimitException } from './exception';
import {
  findInvocation,
  INVOCATIONS,
  openInvocation,
  type Invocation,
  type InvocationRequest,
} from './invocation';

/** The injection token of the limiter. */
export const LIMITER: unique symbol = Symbol.for('spillway.limiter');
export const SKIP_METADATA = 'spillway:skip';

/** `Request` is the platform's: annotate a function's parameter to say which. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any -- as in Nest's own getRequest()
export type RateLimitOptions<Request = any> = HttpOptions<string, Request>;

/** Express hands on Node's own request, and Fastify wraps it. */
const isOnExpress = (request: object): boolean => request instanceof IncomingMessage;

export function decisionIn(context: ExecutionContext, policy?: string): Decision | undefined {
  if (context.getType() !== 'http') return findDecision(findInvocation(context)?.charges, policy);
  const request = context.switchToHttp().getRequest<never>();
  return findDecision((isOnExpress(request) ? EXPRESS : FASTIFY).charges.get(request), policy);
}

/** Decorators have all run before the first request, and reading metadata walks the prototypes. */
const skipping = new WeakMap<object, boolean>();

function skips(target: object): boolean {
  let isSkipping = skipping.get(target);
  if (isSkipping === undefined) {
    isSkipping = Reflect.getMetadata(SKIP_METADATA, target) === true;
    skipping.set(target, isSkipping);
  }
  return isSkipping;
}

function letThrough(verdict: RequestResult): boolean {
  if (typeof verdict === 'string') return verdict === 'pass';
  // In a flood, most of a rejection's time would go into a stack that is always the same.
  const { stackTraceLimit } = Error;
  Reflect.set(Error, 'stackTraceLimit', 0);
  const exception = new RateLimitException(verdict.problem, verdict.decision);
  Reflect.set(Error, 'stackTraceLimit', stackTraceLimit);
  throw exception;
}

export function guardsOn(handler: object): { prototype?: object }[] {
  return Reflect.getMetadata('__guards__', handler) ?? [];
}

/** Where a guard stands. `@SkipRateLimit()` lifts the guards that stand further out than itself. */
export type Placement = 'app' | 'controller' | 'handler';

export class LimitGuard implements CanActivate {
  private readonly onExpress: RequestLimiter<never, never>;
  private readonly onFastify: RequestLimiter<never, never>;
  private readonly onInvocation: RequestLimiter<InvocationRequest, Invocation>;

  constructor(
    limiter: AnyLimiter,
    options: RateLimitOptions,
    private readonly placement: Placement,
  ) {
    this.onExpress = new RequestLimiter<never, never>(limiter, EXPRESS, options);
    this.onFastify = new RequestLimiter<never, never>(limiter, FASTIFY, options);
    this.onInvocation = new RequestLimiter(limiter, INVOCATIONS, options);
    if ('onRejected' in options) {
      throw mistake('onRejected: in NestJS, catch RateLimitException with an exception filter');
    }
  }

  canActivate(context: ExecutionContext): boolean | Promise<boolean> {
    if (this.placement !== 'handler' && skips(context.getHandler())) return true;
    if (this.placement === 'app' && skips(context.getClass())) return true;
    if (context.getType() !== 'http') return this.guardInvocation(context);

    const [request, response] = context.getArgs<[never, never]>();
    const requestLimiter = isOnExpress(request) ? this.onExpress : this.onFastify;
    return andThen(requestLimiter.check(request, response), letThrough) as
      boolean | Promise<boolean>;
  }

  private async guardInvocation(context: ExecutionContext): Promise<boolean> {
    const type = context.getType<string>();
    if (type !== 'graphql' && type !== 'ws') {
      if (this.placement === 'app') return true;
      throw mistake(`a rate limit guards routes, resolvers and gateways: in ${type}, call take()`);
    }
    // A list of a thousand rows must not pay the limits further out a thousand times.
    const isField = type === 'graphql' && context.getArgs().at(-1).path.prev !== undefined;
    if (isField && !guardsOn(context.getHandler()).includes(this.constructor)) return true;

    const invocation = openInvocation(context);
    invocation.proceed();
    let mayPass = false;
    try {
      mayPass = letThrough(await this.onInvocation.check(invocation.request, invocation));
      return mayPass;
    } finally {
      if (mayPass) invocation.awaitHandler();
      else invocation.end();
    }
  }
}

export function guardClass(options: RateLimitOptions, placement: Placement): Type<CanActivate> {
  class ConfiguredGuard extends LimitGuard {
    constructor(limiter: AnyLimiter) {
      super(limiter, options, placement);
    }
  }
  Inject(LIMITER)(ConfiguredGuard, undefined, 0);
  // The random name that `mixin` gives keeps guards apart. Nest's errors show it, so it says what this is.
  const { name } = mixin(ConfiguredGuard);
  return Object.defineProperty(ConfiguredGuard, 'name', { value: `RateLimitGuard_${name}` });
}

/** A guard to place by hand, as after sign-in: `@UseGuards(AuthGuard, RateLimitGuard({ … }))`. */
export function RateLimitGuard(options: RateLimitOptions): Type<CanActivate> {
  return guardClass(options, 'controller');
}
