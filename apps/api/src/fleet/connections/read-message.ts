import {
  MAX_ASKS_PER_BATCH,
  MAX_CALLS_PER_BATCH,
  MAX_ROWS_PER_REPORT,
  instanceMessageSchema,
  type InstanceMessage,
} from '@spillway/contracts';
import { z } from 'zod';
import { ConnectionRefused } from './connection-refused';

/** Listing a message's faults takes time and memory for each of them, so a large one is only refused. */
const MAX_BYTES_TO_EXPLAIN = 16 * 1024;
/** JSON.parse takes time and memory per value, not per byte. No valid message has this many. */
const MAX_CONTAINERS = 250_000;
const MAX_VALUES = 1_250_000;

/** Compiled, a schema checks an ask in a tenth of the time, copies nothing and stops at the first fault. */
const SCHEMAS = new Map<unknown, z.ZodType<InstanceMessage>>(
  instanceMessageSchema.options.map((schema) => [schema.shape.type.value, z.compile(schema)]),
);

/** Throws a Refusal for a frame that is not valid. A type that only a newer SDK knows gives undefined. */
export function readMessage(frame: Buffer): InstanceMessage | undefined {
  const value = parse(frame) as { type?: unknown } | null;
  const type = value?.type;
  if (typeof type !== 'string') throw new ConnectionRefused('badMessage', 'type: is required');
  const schema = SCHEMAS.get(type);
  if (!schema) return undefined;
  if (!z.validate(schema, value)) {
    const error = frame.length <= MAX_BYTES_TO_EXPLAIN && schema.safeParse(value).error;
    const fault = error && error.issues[0];
    const reason = fault
      ? `${fault.path.join('.')}: ${fault.message}`
      : `Not a valid ${type} message`;
    throw new ConnectionRefused('badMessage', reason);
  }
  const message = value as InstanceMessage;
  checkTotals(message);
  return message;
}

function parse(frame: Buffer): unknown {
  if (frame.length > 2 * MAX_CONTAINERS && hasTooManyValues(frame)) {
    throw new ConnectionRefused('badMessage', 'The message holds too many values');
  }
  try {
    return JSON.parse(frame.toString());
  } catch {
    throw new ConnectionRefused('badMessage', 'A message must be JSON');
  }
}

const [QUOTE, BACKSLASH, COMMA, BRACE, BRACKET] = Buffer.from('"\\,{[');

function hasTooManyValues(frame: Buffer): boolean {
  let containers = 0;
  let values = 0;
  let inText = false;
  for (let at = 0; at < frame.length; at++) {
    const byte = frame[at];
    if (byte === BACKSLASH) at++;
    else if (byte === QUOTE) inText = !inText;
    else if (inText) continue;
    else if (byte === COMMA && ++values > MAX_VALUES) return true;
    else if ((byte === BRACE || byte === BRACKET) && ++containers > MAX_CONTAINERS) return true;
  }
  return false;
}

function checkTotals(message: InstanceMessage): void {
  if (message.type === 'ask') {
    let [asks, calls] = [0, 0];
    for (const ask of message.asks) {
      const keys = 1 + (ask.moreKeys?.length ?? 0);
      asks += keys;
      calls += keys * (ask.calls?.length ?? 0);
    }
    if (asks > MAX_ASKS_PER_BATCH) {
      throw new ConnectionRefused('badMessage', `A batch may hold ${MAX_ASKS_PER_BATCH} asks`);
    }
    if (calls <= MAX_CALLS_PER_BATCH) return;
    throw new ConnectionRefused('badMessage', `A batch may hold ${MAX_CALLS_PER_BATCH} calls`);
  }
  if (message.type !== 'report') return;
  if (message.frames.reduce((rows, { keys }) => rows + keys.length, 0) > MAX_ROWS_PER_REPORT) {
    throw new ConnectionRefused('badMessage', `A report may hold ${MAX_ROWS_PER_REPORT} rows`);
  }
}
