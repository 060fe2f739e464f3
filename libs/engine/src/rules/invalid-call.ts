/** A mistake in a call, as opposed to a rejection. `field` is the part of the call that is wrong. */
export class InvalidCall extends TypeError {
  constructor(
    readonly field: string,
    readonly fault: string,
  ) {
    super(`Spillway: ${fault}`);
  }
}

/** A value of any type, for a message. */
export function quoted(value: unknown): string {
  if (typeof value === 'string') return `'${value}'`;
  return Object(value) === value ? `a value of type ${typeof value}` : String(value);
}
