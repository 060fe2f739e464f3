// Each command loads only what it needs, since loading the whole application takes a second.
import { constants, getPriority, setPriority } from 'node:os';
import { Database } from '../platform/database/database';
import { assertCanListen } from '../platform/http/listening';
import { Problem } from '../platform/problem';
import { Settings } from '../platform/settings';
import { StartupError } from '../platform/startup-error';
import { backUp, resetPassword, restore } from './data-commands';

const USAGE = 'Usage: main.js [serve | backup FILE | restore FILE | reset-password EMAIL]';

const DATA_COMMANDS = new Map([
  ['backup', backUp],
  ['restore', restore],
  ['reset-password', resetPassword],
]);

/** The embedded database opens on its own thread while the application loads on this one. */
async function loadAndServe(settings: Settings): Promise<never> {
  await assertCanListen(settings);
  const [database, { serve }] = await Promise.all([Database.open(settings), import('./serve')]);
  return serve(settings, database);
}

/** The server's commands, which the `spillway` command calls too. The environment configures them. */
export async function run([name = 'serve', ...operands]: string[]): Promise<void> {
  try {
    if (name === 'serve' && operands.length === 0) await loadAndServe(new Settings(process.env));
    const command = DATA_COMMANDS.get(name);
    if (!command || operands.length !== 1) throw new StartupError(USAGE);
    // A running server's leases come first.
    if (name === 'backup')
      setPriority(Math.max(getPriority(), constants.priority.PRIORITY_BELOW_NORMAL));
    console.log(await command(new Settings(process.env), operands[0]!));
  } catch (error) {
    const isExplained = error instanceof StartupError || error instanceof Problem;
    console.error(isExplained ? `spillway: ${error.message}` : error);
    process.exit(1);
  }
}
