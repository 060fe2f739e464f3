import { REPOSITORY_ROOT } from '@spillway/testbed';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, it } from 'vitest';

const MANUAL = readdirSync(join(REPOSITORY_ROOT, 'docs'))
  .filter((name) => name.endsWith('.md'))
  .map((name) => `docs/${name}`);
const PAGES = ['README.md', 'CONTRIBUTING.md', 'CHANGELOG.md', ...MANUAL];

const exists = (path: string) => existsSync(join(REPOSITORY_ROOT, path));
const proseOf = (page: string) =>
  readFileSync(join(REPOSITORY_ROOT, page), 'utf8').replace(/^ *```.*?^ *```/gms, '');
const captured = (text: string, pattern: RegExp) =>
  [...text.matchAll(pattern)].map((match) => match[1]!);

/** As GitHub makes them. */
const anchorsOf = (page: string) =>
  captured(proseOf(page), /^#+ (.*)/gm).map((heading) =>
    heading
      .toLowerCase()
      .replace(/\]\(.*?\)|[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-'),
  );

function isBroken(page: string, link: string) {
  const [file, anchor] = link.split('#');
  const target = file ? join(dirname(page), file) : page;
  return !exists(target) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
}

it('has no link to a page or a heading that is not there', () => {
  const broken = PAGES.flatMap((page) =>
    captured(proseOf(page), /\]\((?!https?:)([^)]+)\)/g)
      .filter((link) => isBroken(page, link))
      .map((link) => `${page}: ${link}`),
  );
  expect(broken).toEqual([]);
});

it('names no source file that is not there', () => {
  const named = PAGES.flatMap((page) =>
    captured(proseOf(page), /`((?:apps|libs|deploy)\/[\w./-]+)`/g),
  );
  expect(named.filter((path) => !exists(path))).toEqual([]);
});

it('lists every page of the manual in the README', () => {
  const readme = proseOf('README.md');
  expect(MANUAL.filter((page) => !readme.includes(`](${page})`))).toEqual([]);
});
