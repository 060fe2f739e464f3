import type { ChargeStore } from './charges';

export type SetHeader<Response> = (response: Response, name: string, value: string) => unknown;

/** All that the shared core needs to know of a web framework. */
export interface Framework<Request, Response> {
  /** `name` is in lower case. */
  header(request: Request, name: string): string | undefined;
  /** Absent where requests do not carry one. */
  address?: (request: Request) => string | undefined;
  charges: ChargeStore<Request>;
  /** Absent where the response is made only after the request has been let through. */
  setHeader?: SetHeader<Response>;
  /** Whether the response is complete or its client has left. */
  hasEnded(request: Request, response: Response): boolean;
  /** Calls back, at least once, when `hasEnded` comes true. */
  onEnd(request: Request, response: Response, listener: () => void): void;
  /** After `onEnd`: calls back once the handler has ended too. Absent where it always has by then. */
  afterHandler?(response: Response, listener: () => void): void;
}
