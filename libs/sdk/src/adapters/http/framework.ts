import type { ChargeStore } from './charges';

export type SetHeader<Response> = (response: Response, name: string, value: string) => unknown;

/** A handler that sees its client leave may never answer, and its slot must come back all the same. */
export const LONGEST_ORPHAN_MS = 5 * 60_000;

/** All that the shared core needs to know of a web framework. */
export interface Framework<Request, Response> {
  /** `name` is in lower case. */
  header(request: Request, name: string): string | undefined;
  /** Absent where requests do not carry one. */
  address?: (request: Request) => string | undefined;
  charges: ChargeStore<Request>;
  /** Both are absent where the response is made only after the request has been let through. */
  setHeader?: SetHeader<Response>;
  removeHeader?: (response: Response, name: string) => unknown;
  /** Whether the response is complete or its client has left. */
  hasEnded(request: Request, response: Response): boolean;
  /** Calls back, at least once, when `hasEnded` comes true. */
  onEnd(request: Request, response: Response, listener: () => void): void;
  /** After `onEnd`: calls back once the handler has ended too. */
  afterHandler(response: Response, listener: () => void): void;
}
