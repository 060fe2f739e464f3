// Apart from the schema, whose library the remote limiter is too small to load.
import ms from 'ms';

/** Milliseconds in a duration that `durationSchema` accepted; NaN for other non-empty text. */
export function durationMs(duration: string): number {
  return Math.round(ms(duration as ms.StringValue));
}
