import type { CallHandler, ExecutionContext, NestInterceptor } from '@nestjs/common';
import { AsyncLocalStorage } from 'node:async_hooks';
import type { EventEmitter } from 'node:events';
import { finalize, Observable, race, ReplaySubject, share, tap } from 'rxjs';
import type { RequestCharge } from '../http/charges';
import { LONGEST_ORPHAN_MS, type Framework } from '../http/framework';
import { connectionOf, type Connection, type PlatformRequest } from './connections';

/** Nest does not tell one guard that a later one has refused, so a slot is not kept for longer. */
const MAX_MS_TO_HANDLER = 5000;

export const INVOCATION = Symbol.for('spillway.invocation');
/** The client's request, as one invocation sees it. */
export type InvocationRequest = PlatformRequest & { [INVOCATION]: Invocation };

/** One listener on a connection serves all the invocations that it has open. */
const openOn = new WeakMap<EventEmitter, Set<Invocation>>();

function invocationsOn(closer: EventEmitter): Set<Invocation> {
  let open = openOn.get(closer);
  if (open) return open;
  openOn.set(closer, (open = new Set()));
  const endAll = (): void => open.forEach((invocation) => invocation.end());
  closer.once('close', endAll).once('disconnect', endAll);
  return open;
}

/** One call of a resolver, or one message to a gateway. It is charged as an HTTP request is. */
export class Invocation {
  readonly request: InvocationRequest;
  readonly connection: Connection;
  charges: readonly RequestCharge[] | undefined;
  hasEnded = false;
  private readonly endListeners: (() => void)[] = [];
  /** Set while the handler runs. */
  private handlerListeners: (() => void)[] | undefined;
  private impatience: NodeJS.Timeout | undefined;

  constructor(readonly context: ExecutionContext) {
    this.connection = connectionOf(context);
    this.request = Object.create(this.connection.request, { [INVOCATION]: { value: this } });
  }

  onEnd(listener: () => void): void {
    const { closer } = this.connection;
    if (closer) invocationsOn(closer).add(this);
    this.endListeners.push(listener);
  }

  afterHandler(listener: () => void): void {
    if (this.handlerListeners) this.handlerListeners.push(listener);
    else listener();
  }

  /** A guard has let it through. A response always ends, but a WebSocket may stay open for days. */
  awaitHandler(): void {
    if (this.endListeners.length === 0 || this.connection.response) return;
    this.impatience = setTimeout(() => this.runEndListeners(), MAX_MS_TO_HANDLER).unref();
  }

  /** Another guard, or the handler, has begun. */
  proceed(): void {
    clearTimeout(this.impatience);
  }

  startHandler(): void {
    this.proceed();
    this.handlerListeners = [];
  }

  endHandler(): void {
    this.end();
    for (const listener of this.handlerListeners?.splice(0) ?? []) listener();
    this.handlerListeners = undefined;
  }

  end(): void {
    this.hasEnded = true;
    this.proceed();
    this.runEndListeners();
  }

  private runEndListeners(): void {
    const { closer } = this.connection;
    if (closer) openOn.get(closer)?.delete(this);
    for (const listener of this.endListeners.splice(0)) listener();
  }
}

export const INVOCATIONS: Framework<InvocationRequest, Invocation> = {
  header: (request, name) => request.headers[name]?.toString(),
  address: (request) => request.ip,
  charges: {
    get: (request) => request[INVOCATION].charges,
    set: (request, charges) => (request[INVOCATION].charges = charges),
  },
  setHeader({ connection: { response } }, name, value) {
    if (response?.headersSent === false) response.setHeader(name, value);
  },
  removeHeader({ connection: { response } }, name) {
    if (response?.headersSent === false) response.removeHeader(name);
  },
  hasEnded: (_, { hasEnded, connection }) => hasEnded || connection.response?.destroyed === true,
  onEnd: (_, invocation, listener) => invocation.onEnd(listener),
  afterHandler: (invocation, listener) => invocation.afterHandler(listener),
};

const invocations = new WeakMap<object, Invocation>();
/** A gateway's parameter decorators are given a copy of the arguments, which names no invocation. */
const running = new AsyncLocalStorage<Invocation>();

/** What all the guards of one invocation are given: a resolver's `info`, a message's arguments. */
function identityOf(context: ExecutionContext): object {
  const args = context.getArgs<object[]>();
  return context.getType() === 'ws' ? args : args.at(-1)!;
}

export function openInvocation(context: ExecutionContext): Invocation {
  const identity = identityOf(context);
  if (!invocations.has(identity)) invocations.set(identity, new Invocation(context));
  return invocations.get(identity)!;
}

export function findInvocation(context: ExecutionContext): Invocation | undefined {
  return invocations.get(identityOf(context)) ?? running.getStore();
}

const LONGEST_ORPHAN = new Observable<void>((subscriber) => {
  const timer = setTimeout(() => subscriber.next(), LONGEST_ORPHAN_MS).unref();
  return () => clearTimeout(timer);
});

/** Nest unsubscribes when a gateway's client leaves, though the handler runs on until it answers. */
function keptUntilAnswer(handled: Observable<unknown>): Observable<unknown> {
  const answered = new ReplaySubject<void>(1);
  return handled.pipe(
    tap(() => answered.next()),
    share({ resetOnRefCountZero: () => race(answered, LONGEST_ORPHAN) }),
  );
}

/** Ends an invocation with its handler. */
export const HANDLER_WATCH: NestInterceptor = {
  intercept(context: ExecutionContext, next: CallHandler): Observable<unknown> {
    const invocation = invocations.get(identityOf(context));
    if (!invocation) return next.handle();
    invocation.startHandler();
    const handled =
      context.getType() === 'ws' ? running.run(invocation, () => next.handle()) : next.handle();
    const watched = handled.pipe(finalize(() => invocation.endHandler()));
    const outlastsClient = invocation.charges?.some(
      ({ decision, handling }) => decision.held && handling.holdUntil === 'handler',
    );
    return outlastsClient ? keptUntilAnswer(watched) : watched;
  },
};
