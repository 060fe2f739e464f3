import { OVERRIDE_COLUMNS } from '@spillway/contracts';
import type { Command } from 'commander';
import { policyPath } from '../api';
import { exportCsv, importCsv, withImportOptions, type ImportOptions } from '../csv-files';
import { overridesDiffInWords } from '../diff-words';
import type { CommandContext } from '../session';
import { outputOption } from './config';

const listOf = (policy: string): string => `${policyPath(policy)}/overrides`;

export function addOverrideCommands(program: Command, session: CommandContext): void {
  const overrides = program
    .command('overrides')
    .description("Import and export a policy's overrides as CSV")
    .helpCommand(false);

  withImportOptions(overrides.command('import').argument('<policy>'))
    .description('Create and update overrides from a CSV file, all or nothing')
    .option('--prune', 'also delete the permanent overrides that the file leaves out')
    .addHelpText(
      'after',
      `\nThe columns are ${OVERRIDE_COLUMNS.join(', ')}:\n  key,plan,capacity,note\n  acme,pro,,\n  globex,,500,Agreed by phone`,
    )
    .action((policy: string, file: string, options: ImportOptions) =>
      importCsv(session, { list: listOf(policy), file, inWords: overridesDiffInWords }, options),
    );

  overrides
    .command('export')
    .description('Write overrides as CSV; with --json, as one JSON object a line')
    .argument('<policy>')
    .addOption(outputOption())
    .option('--search <prefix>', 'only keys that start with this')
    .option('--plan <name>', 'only those on this plan')
    .action((policy: string, options: { output: string }) =>
      exportCsv(session, listOf(policy), options),
    );
}
