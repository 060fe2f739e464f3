import type { z } from 'zod';
import { Problem } from '../platform';

/** Where a page ended, as text for a URL. JSON keeps any key intact. */
export function toCursor(position: unknown[]): string {
  return Buffer.from(JSON.stringify(position)).toString('base64url');
}

export function fromCursor<Position>(schema: z.ZodType<Position>, cursor: string): Position {
  try {
    return schema.parse(JSON.parse(Buffer.from(cursor, 'base64url').toString()));
  } catch {
    throw Problem.invalidField('cursor', 'must be the "nextCursor" of an earlier page');
  }
}
