import { defineConfig } from 'rolldown';
import manifest from 'spillway/package.json' with { type: 'json' };

export default defineConfig({
  cwd: import.meta.dirname,
  input: {
    main: 'src/main.ts',
    commands: 'src/commands/index.ts',
    validate: 'src/policies/config/validate.ts',
    'pglite.worker': 'src/platform/database/pglite.worker.js',
    'tasks.worker': 'src/worker-tasks.ts',
  },
  platform: 'node',
  tsconfig: '../../tsconfig.json',
  // Workspace libraries are inlined; the package's dependencies are installed beside it.
  external: Object.keys(manifest.dependencies).map((name) => new RegExp(`^${name}(/|$)`)),
  output: {
    dir: '../../dist/api',
    cleanDir: true,
    keepNames: true,
    chunkFileNames: 'server-[hash].js',
  },
});
