import { CLOSE_CODES } from '@spillway/contracts';
import { Problem, isDatabaseUnavailable } from '../../platform';

/** Why the server ends a connection. Thrown while a message is handled, it ends that one alone. */
export class Refusal extends Error {
  readonly code: number;

  constructor(
    readonly kind: keyof typeof CLOSE_CODES,
    reason: string,
  ) {
    super(reason);
    this.code = CLOSE_CODES[kind];
  }
}

export const FRAMES_LOST = new Refusal('framesLost', 'Frames were lost on the way');

export function toRefusal(error: unknown): Refusal {
  if (error instanceof Refusal) return error;
  if (error instanceof Problem && error.status < 500) {
    return new Refusal(error.status === 403 ? 'forbidden' : 'badMessage', error.message);
  }
  if (error instanceof Problem) return new Refusal('overloaded', error.message);
  return isDatabaseUnavailable(error)
    ? new Refusal('overloaded', 'The database is out of reach')
    : new Refusal('serverError', 'The server failed; its log says why');
}
