// What each release stored and showed, as make-fixtures.ts recorded it from the release's own build.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { brotliDecompressSync } from 'node:zlib';
import type { CodeBlock } from '../../sdk/testing/code-blocks';

export const FIXTURES = join(import.meta.dirname, '../fixtures');
export const RELEASES = readdirSync(FIXTURES);

/** What an installation answered just before it was stopped. */
export interface Recording {
  recordedAtMs: number;
  viewerToken: string;
  /** By path. */
  answers: Record<string, unknown>;
}

export const fixturePath = (version: string, name: string) => join(FIXTURES, version, name);

export const unpack = (version: string, name: string) =>
  brotliDecompressSync(readFileSync(fixturePath(version, `${name}.br`)));

export const recordingOf = (version: string, setUp: 'one-server' | 'replicas'): Recording =>
  JSON.parse(String(unpack(version, `${setUp}.json`)));

export function examplesOf(version: string, language: string): CodeBlock[] {
  const examples: CodeBlock[] = JSON.parse(String(unpack(version, 'examples.json')));
  return examples.filter((example) => example.language === language);
}
