import { serverMessageSchema, type ServerMessage } from '@spillway/contracts';
import { z } from 'zod';

/** Compiled on first use: a schema then checks an answer in a tenth of the time, and copies nothing. */
let schemas: Map<unknown, z.ZodType<ServerMessage>> | undefined;

/** Throws for a frame that is not valid. A type that only a newer server knows gives undefined. */
export function readMessage(text: string): ServerMessage | undefined {
  schemas ??= new Map(
    serverMessageSchema.options.map((schema) => [schema.shape.type.value, z.compile(schema)]),
  );
  const value = JSON.parse(text) as { type?: unknown } | null;
  if (typeof value?.type !== 'string') throw new TypeError('it has no type');
  const { type } = value;
  const schema = schemas.get(type);
  if (!schema) return undefined;
  if (z.validate(schema, value)) return value as ServerMessage;
  const { path, message } = schema.safeParse(value).error!.issues[0]!;
  throw new TypeError(`${[type, ...path].join('.')}: ${message}`);
}
