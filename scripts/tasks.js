// Every npm script comes through here, so that each works on a fresh clone.
import { build } from './build.js';
import { generateClient } from './generate-client.js';
import { install } from './install.js';
import { test } from './test.js';
import { run } from './workspace.js';

const SLOW = '.slow.test.';

const [name, ...args] = process.argv.slice(2);

/**
 * In this process, so that signals reach it. For the same reason package.json starts these with
 * `exec`, since npm's shell passes no signal on; what follows `||` there is for Windows.
 */
function launch(script) {
  process.argv.splice(2, 1);
  return import(script);
}

const tasks = {
  build,
  prepare: build,
  start() {
    build();
    return launch('../dist/api/main.js');
  },
  demo() {
    build();
    return launch('../dist/demo/main.js');
  },
  test() {
    build();
    // A file that is asked for by name runs, even if it is a slow one.
    process.exitCode = test(args.length > 0 ? args : ['--exclude', `**/*${SLOW}*`]);
  },
  'test:slow'() {
    build();
    process.exitCode = test([SLOW, ...args], { withBrowser: true });
  },
  faults() {
    build();
    process.exitCode = test(['apps/e2e/src/faults', ...args], { env: { SPILLWAY_FAULTS: 'long' } });
  },
  bench() {
    build();
    run('tsx', ['apps/bench/src/main.ts', ...args]);
  },
  simulate: () => run('tsx', ['libs/lease/src/simulator/command.ts', ...args]),
  lint() {
    generateClient();
    // Without a cached project graph, the rule on module boundaries passes unchecked.
    run('nx', ['show', 'projects'], { stdio: ['ignore', 'ignore', 'inherit'] });
    run('eslint', ['--max-warnings=0', ...(args.length > 0 ? args : ['.'])]);
  },
  typecheck() {
    generateClient();
    run('nx', ['run-many', '--target=typecheck']);
  },
  format: () => run('prettier', ['--log-level=warn', ...args, '.']),
  generate: generateClient,
  migration: () => launch('./migration.js'),
};

// A global install from a git URL passes these on, and the nested npm would obey them.
delete process.env.npm_config_global;
delete process.env.npm_config_prefix;
install();
await tasks[name]();
