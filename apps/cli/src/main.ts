#!/usr/bin/env node
import { Command, CommanderError, Option } from 'commander';
import { readFileSync } from 'node:fs';
import { addConfigCommands } from './commands/config';
import { addCustomerCommands } from './commands/customers';
import { addEnvoyCommand } from './commands/envoy';
import { addHistoryCommands } from './commands/history';
import { addKeyCommands } from './commands/keys';
import { addOverrideCommands } from './commands/overrides';
import { addServerCommands } from './commands/server';
import { addStatementCommand } from './commands/statements';
import { addTokenCommands } from './commands/tokens';
import { addTopCommand } from './commands/top';
import { EXIT_CODES, Failure } from './failure';
import { CommandContext, type GlobalOptions } from './session';

const { version } = JSON.parse(
  readFileSync(new URL('../../package.json', import.meta.url), 'utf8'),
) as { version: string };

const program = new Command('spillway')
  .description('Run a Spillway server, and manage its rate limits.')
  .version(version)
  .addOption(
    new Option('--url <url>', 'the server').env('SPILLWAY_URL').default('http://127.0.0.1:4700'),
  )
  .addOption(
    new Option('--token <token>', 'an API token; safer in the environment').env('SPILLWAY_TOKEN'),
  )
  .option('--json', 'print JSON, also for errors')
  .configureHelp({ showGlobalOptions: true })
  .showHelpAfterError('Add --help to see how it is used.')
  .exitOverride()
  .addHelpText(
    'after',
    `
Exit codes:
  0 done                  3 diff found differences
  1 refused or failed     4 the server could not be reached
  2 wrong usage           5 in conflict with another change`,
  );

const session = new CommandContext(() => program.opts<GlobalOptions>());
addServerCommands(program.commandsGroup('Run the server:'));
addConfigCommands(program.commandsGroup('Policies as code:'), session);
addEnvoyCommand(program, session);
program.commandsGroup('Operate:');
addCustomerCommands(program, session);
addOverrideCommands(program, session);
addKeyCommands(program, session);
addTopCommand(program, session);
addStatementCommand(program, session);
addHistoryCommands(program, session);
addTokenCommands(program, session);
program.helpCommand(false);

// A reader such as `head` may leave early.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
  process.exit();
});

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode && EXIT_CODES.usage;
  else if (error instanceof Failure) session.fail(error);
  else throw error;
}
