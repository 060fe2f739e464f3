// An ESLint rule. The plugins that have one pass over imports of types, which tangle a design as much.
import { existsSync, readFileSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import ts from 'typescript';

function resolveImport(from, specifier) {
  if (!specifier.startsWith('.')) return undefined;
  const base = resolve(dirname(from), specifier);
  return [`${base}.ts`, `${base}/index.ts`].find(existsSync);
}

/** The files on a way from `file` to `goal`, if there is one. */
function wayTo(goal, file, seen) {
  if (file === goal) return [file];
  if (!file || seen.has(file)) return undefined;
  seen.add(file);
  for (const { fileName } of ts.preProcessFile(readFileSync(file, 'utf8')).importedFiles) {
    const way = wayTo(goal, resolveImport(file, fileName), seen);
    if (way) return [file, ...way];
  }
  return undefined;
}

export const noImportCircles = {
  meta: { type: 'problem', messages: { circle: 'This import leads back here: {{way}}' } },
  create(context) {
    const seen = new Set();
    const check = ({ source }) => {
      if (!source) return;
      const way = wayTo(context.filename, resolveImport(context.filename, source.value), seen);
      if (!way) return;
      const data = { way: way.map((file) => basename(file)).join(' → ') };
      context.report({ node: source, messageId: 'circle', data });
    };
    return { ImportDeclaration: check, ExportNamedDeclaration: check, ExportAllDeclaration: check };
  },
};
