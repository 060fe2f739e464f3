import { durationMs } from '@spillway/contracts';
import { Problem } from '../../platform';

/** Turns the durations of one request into ends, all counted from its arrival. */
export class RelativeEnds {
  readonly durationsByEnd = new Map<string, string>();
  private readonly nowMs = Date.now();

  after(duration: string): string {
    const end = new Date(this.nowMs + durationMs(duration)).toISOString();
    this.durationsByEnd.set(end, duration);
    return end;
  }

  /** `path` is where the input lies in the request's body. */
  resolve<Input extends { expiresAt?: string | null; expiresIn?: string }>(
    input: Input,
    path: string,
  ): Input {
    if (input.expiresIn === undefined) return input;
    if (input.expiresAt) {
      const field = path ? `${path}.expiresIn` : 'expiresIn';
      throw Problem.invalidField(field, 'cannot be set together with "expiresAt"');
    }
    return { ...input, expiresAt: this.after(input.expiresIn) };
  }
}
