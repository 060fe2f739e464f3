import { CHARGES, type RequestCharge, type Charged } from './charges';
import type { Framework } from './framework';
import { setLimitHeaders } from './limit-headers';

/** As a socket would. A body of this size counts as sent even if nothing ever reads it. */
const BUFFERED_BYTES = 64 * 1024;

const setHeader = (headers: Headers, name: string, value: string): void => headers.set(name, value);

/** Stands in for the response, which a fetch handler makes only after it has been let through. */
export class Exchange {
  private endListeners: (() => void)[] | undefined;
  private handlerListeners: (() => void)[] | undefined;
  private hasHandlerEnded = false;

  constructor(private readonly request: Request) {}

  onEnd(listener: () => void): void {
    if (!this.endListeners) this.request.signal.addEventListener('abort', () => this.tellEnd());
    (this.endListeners ??= []).push(listener);
  }

  afterHandler(listener: () => void): void {
    if (this.hasHandlerEnded) listener();
    else (this.handlerListeners ??= []).push(listener);
  }

  /** The handler has ended, and nothing more will be sent. */
  end(): void {
    this.endHandler();
    this.tellEnd();
  }

  /** The response with the limits' headers. It is left in place if it can be: servers send that fastest. */
  complete(given: Response, charges: readonly RequestCharge[] | undefined): Response {
    this.endHandler();
    const response = this.endListeners ? this.watch(given, charges) : given;
    if (!charges || !canBeCopied(response)) return response;
    try {
      setLimitHeaders(setHeader, response.headers, charges);
      return response;
    } catch {
      // The headers of a redirect or a fetched response cannot be changed.
      const copy = new Response(response.body, response);
      setLimitHeaders(setHeader, copy.headers, charges);
      return copy;
    }
  }

  private endHandler(): void {
    this.hasHandlerEnded = true;
    this.handlerListeners?.splice(0).forEach((listener) => listener());
  }

  private tellEnd(): void {
    for (const listener of this.endListeners?.splice(0) ?? []) listener();
  }

  private watch(response: Response, charges: readonly RequestCharge[] = []): Response {
    const end = (): void => this.end();
    const holdsSlot = charges.some(({ decision }) => decision.held);
    // Frameworks answer HEAD by dropping the body of a GET, which then never ends.
    const body =
      holdsSlot && this.request.method !== 'HEAD' && canBeCopied(response) && response.body;
    if (!body) {
      end();
      return response;
    }
    // Next.js builds no edge middleware that names ByteLengthQueuingStrategy.
    const buffer = { highWaterMark: BUFFERED_BYTES, size: (chunk: Uint8Array) => chunk.byteLength };
    const { readable, writable } = new TransformStream<Uint8Array, Uint8Array>(
      {},
      undefined,
      buffer,
    );
    body.pipeTo(writable).then(end, end);
    return new Response(readable, response);
  }
}

/** An upgrade and a network error have statuses that no Response can be built with. */
const canBeCopied = ({ status }: Response): boolean => status >= 200;

export function fetchFramework<Source extends Charged>(
  requestOf: (source: Source) => Request & Charged,
): Framework<Source, Exchange> {
  return {
    header: (source, name) => requestOf(source).headers.get(name) ?? undefined,
    // On a context as well, since middleware such as Hono's `bodyLimit` replaces its request.
    charges: {
      get: (source) => requestOf(source)[CHARGES] ?? source[CHARGES],
      set: (source, charges) => (source[CHARGES] = requestOf(source)[CHARGES] = charges),
    },
    hasEnded: (source) => requestOf(source).signal.aborted,
    onEnd: (_, exchange, listener) => exchange.onEnd(listener),
    afterHandler: (exchange, listener) => exchange.afterHandler(listener),
  };
}
