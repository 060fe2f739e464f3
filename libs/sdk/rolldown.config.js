import { readdirSync, readFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { join } from 'node:path';
import { defineConfig } from 'rolldown';
import { dts } from 'rolldown-plugin-dts';
import manifest from './package.json' with { type: 'json' };

const cwd = import.meta.dirname;
const tsconfig = join(cwd, 'tsconfig.source.json');
const adapters = Object.keys(manifest.typesVersions['*']);
const peers = Object.keys(manifest.peerDependencies);

/**
 * All but the peers is inlined, so that a user's bundler meets nothing but plain imports of Node's
 * own modules. `ws` as published has `require` calls, which fail in an ES module bundle, and looks for
 * two native add-ons, which webpack may replace with empty objects.
 */
const shared = {
  cwd,
  tsconfig,
  platform: 'node',
  // Leaves out the schemas that only the server uses, each of which would be built at start.
  treeshake: { manualPureFunctions: ['z'] },
  transform: {
    target: 'node20',
    define: { 'process.env.WS_NO_BUFFER_UTIL': 'true', 'process.env.WS_NO_UTF_8_VALIDATE': 'true' },
  },
  // The proxy agent's Kerberos support is never used, and its dynamic import would split a bundle.
  resolve: { alias: { 'proxy-agent-negotiate': false } },
  external: (id) => peers.some((name) => id === name || id.startsWith(`${name}/`)),
  input: {
    index: 'src/index.ts',
    ...Object.fromEntries(adapters.map((name) => [name, `src/adapters/${name}.ts`])),
    remote: 'src/remote/index.ts',
  },
};

const output = (format, extension) => ({
  dir: join(cwd, 'dist'),
  format,
  // Less to scan at every start. Names stay, for stack traces.
  comments: { legal: true, annotation: true, jsdoc: false },
  entryFileNames: `[name].${extension}`,
  chunkFileNames: `shared/[name]-[hash].${extension}`,
});

const types = (extension) => ({
  ...shared,
  // Only what the public declarations import is followed, so only that must state all its types.
  external: (id, importer) => shared.external(id) || /(?<!\.d)\.ts$/.test(importer ?? ''),
  plugins: [dts({ cwd, tsconfig, emitDtsOnly: true, oxc: true })],
  output: output('esm', extension),
});

/**
 * Inlined packages get Node's modules when they first run. An `import` would load them all at start,
 * and a `require` fails in an ES module bundle.
 */
const builtinsOnDemand = {
  name: 'builtins-on-demand',
  resolveId: (id, importer) =>
    isBuiltin(id) && importer?.includes('node_modules') ? `\0builtin:${id}.cjs` : null,
  load(id) {
    const name = /^\0builtin:(.*)\.cjs$/.exec(id)?.[1];
    return name && `module.exports = process.getBuiltinModule('${name}');`;
  },
};

/** Inlined packages take their licences along. */
const licences = {
  name: 'licences',
  generateBundle() {
    const folders = [...this.getModuleIds()].flatMap(
      (id) => /^[^\0]*node_modules[\\/](@[^\\/]+[\\/])?[^\\/]+/.exec(id)?.[0] ?? [],
    );
    const notices = [...new Set(folders)].sort().map((folder) => {
      const read = (file) => readFileSync(join(folder, file), 'utf8');
      const { name, version } = JSON.parse(read('package.json'));
      return `${name} ${version}\n\n${read(readdirSync(folder).find((file) => /^licen[cs]e/i.test(file)))}`;
    });
    this.emitFile({ type: 'asset', fileName: 'INLINED-LICENSES.txt', source: notices.join('\n') });
  },
};

export default defineConfig([
  {
    ...shared,
    plugins: [builtinsOnDemand, licences],
    output: { ...output('esm', 'js'), cleanDir: true, polyfillRequire: false },
  },
  { ...shared, plugins: [builtinsOnDemand], output: output('cjs', 'cjs') },
  types('js'),
  types('cjs'),
]);
