import { CLOSE_CODES } from '@spillway/contracts';
import { Problem, isDatabaseUnavailable } from '../../platform';

/** Why the server ends a connection. Thrown while a message is handled, it ends that one alone. */
export class ConnectionRefused extends Error {
  readonly code: number;

  constructor(
    readonly kind: keyof typeof CLOSE_CODES,
    reason: string,
  ) {
    super(reason);
    this.code = CLOSE_CODES[kind];
  }
}

export const FRAMES_LOST = new ConnectionRefused('framesLost', 'Frames were lost on the way');

export function toRefusal(error: unknown): ConnectionRefused {
  if (error instanceof ConnectionRefused) return error;
  if (error instanceof Problem && error.status < 500) {
    return new ConnectionRefused(error.status === 403 ? 'forbidden' : 'badMessage', error.message);
  }
  if (error instanceof Problem) return new ConnectionRefused('overloaded', error.message);
  return isDatabaseUnavailable(error)
    ? new ConnectionRefused('overloaded', 'The database is out of reach')
    : new ConnectionRefused('serverError', 'The server failed; its log says why');
}
