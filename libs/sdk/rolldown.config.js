import { readdirSync, readFileSync } from 'node:fs';
import { builtinModules } from 'node:module';
import { join } from 'node:path';
import { defineConfig } from 'rolldown';
import { esmExternalRequirePlugin } from 'rolldown/plugins';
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
    plugins: [esmExternalRequirePlugin({ external: builtinModules }), licences],
    output: { ...output('esm', 'js'), cleanDir: true, polyfillRequire: false },
  },
  { ...shared, output: output('cjs', 'cjs') },
  types('js'),
  types('cjs'),
]);
