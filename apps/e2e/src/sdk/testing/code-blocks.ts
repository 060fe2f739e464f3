import { REPOSITORY_ROOT } from '@spillway/testbed';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

export interface CodeBlock {
  page: string;
  line: number;
  language: string;
  code: string;
}

/** The fenced blocks of one of a checkout's pages whose language matches. */
export function codeBlocks(
  page: string,
  languages: string,
  checkout = REPOSITORY_ROOT,
): CodeBlock[] {
  const text = readFileSync(join(checkout, page), 'utf8');
  const fence = new RegExp(`^ *\`\`\`(${languages})\\n(.*?)^ *\`\`\`$`, 'gms');
  return [...text.matchAll(fence)].map((match) => ({
    page,
    line: text.slice(0, match.index).split('\n').length,
    language: match[1]!,
    code: match[2]!,
  }));
}
