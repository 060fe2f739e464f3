// Node loads a worker itself, so when the server runs from source this compiles the tasks for it.
// The bundle has src/worker-tasks.ts in place of this file.
import { fileURLToPath } from 'node:url';
import { register } from 'tsx/esm/api';

register({ tsconfig: fileURLToPath(new URL('../../../../../tsconfig.json', import.meta.url)) });

export default (await import('../../worker-tasks')).default;
