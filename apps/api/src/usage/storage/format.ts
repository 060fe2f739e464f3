import { constants, deflateRawSync, inflateRawSync } from 'node:zlib';

/**
 * The version of the packed bytes in pages and in the journal, stored in each row.
 * 1: as entries.ts describes, with 68 columns and no notes.
 * 2: adds columns and notes, so the same code reads both.
 */
export const FORMAT = 2;

export interface Packed {
  format: number;
  data: Buffer;
}

/** zlib's result is a view of its working chunk, which would stay in memory for the smallest page. */
const chunkSizeFor = (bytes: number): number => bytes + constants.Z_MIN_CHUNK;

export function pack(bytes: Buffer): Packed {
  const options = { level: constants.Z_BEST_SPEED, chunkSize: chunkSizeFor(bytes.length) };
  return { format: FORMAT, data: deflateRawSync(bytes, options) };
}

export function unpack({ format, data }: Packed): Buffer {
  if (format > FORMAT) {
    throw new Error(
      `Usage is stored in format ${format}, by a newer version of Spillway. Run that version or a later one`,
    );
  }
  return inflateRawSync(data, { chunkSize: chunkSizeFor(4 * data.length) });
}
