import { MAX_CONFIG_BYTES, type ChangeDiff, type ConfigExport } from '@spillway/contracts';
import type * as ConfigFile from '@spillway/contracts/config-file';
import { Option, type Command } from 'commander';
import { makeChange, withPreviewOptions, type PreviewOptions } from '../changing';
import { changeDiffInWords } from '../diff-words';
import { EXIT_CODES, Failure } from '../failure';
import { inputName, readInput, STANDARD_STREAM, writeOutput } from '../files';
import type { Session } from '../session';
import { withProgress } from '../terminal';

const FILE_HELP = 'a YAML or JSON file, or - for stdin';
const PRUNE_HELP = "also delete what the file's lists leave out";

interface ExportOptions {
  output: string;
  format?: 'yaml' | 'json';
  overrides: boolean;
}

/** Only these commands wait for the parser to load. */
const loadYaml = (): Promise<typeof ConfigFile> => import('@spillway/contracts/config-file');

const prettyJson = (value: unknown): string => `${JSON.stringify(value, null, 2)}\n`;

export const outputOption = (): Option =>
  new Option('-o, --output <file>', 'where to write it').default(STANDARD_STREAM, 'stdout');

export function addConfigCommands(program: Command, session: Session): void {
  program
    .command('export')
    .description('Write policies, their permanent overrides and alert rules as YAML or JSON')
    .addOption(outputOption())
    .addOption(
      new Option('--format <format>', 'unset: YAML, but JSON for a .json file').choices([
        'yaml',
        'json',
      ]),
    )
    .option('--no-overrides', 'leave overrides out, so that applying the file never touches them')
    .action((options: ExportOptions) => exportConfig(session, options));

  program
    .command('diff')
    .description('Show what applying a file would change; exit with 3 if anything')
    .argument('<file>', FILE_HELP)
    .option('--prune', PRUNE_HELP)
    .action(async (file: string, { prune }: { prune?: boolean }) => {
      const { items } = await apply(session, file, { prune, dryRun: true, wait: '1ms' });
      if (items.length > 0) process.exitCode = EXIT_CODES.differences;
    });

  withPreviewOptions(program.command('apply').option('--prune', PRUNE_HELP))
    .description('Make the server match a file, in one change; it deletes only with --prune')
    .argument('<file>', FILE_HELP)
    .addHelpText(
      'after',
      '\nExample:\n  spillway export -o limits.yaml\n  spillway apply limits.yaml -m "Raise the pro plan"',
    )
    .action(
      async (file: string, options: PreviewOptions & { prune?: boolean }) =>
        void (await apply(session, file, options)),
    );

  program
    .command('schema')
    .description('Write the JSON Schema of such a file, for editors')
    .addOption(outputOption())
    .action(async ({ output }: { output: string }) =>
      writeOutput(output, prettyJson(await session.api.json('GET', '/config/schema'))),
    );
}

async function exportConfig(
  session: Session,
  { output, format, overrides }: ExportOptions,
): Promise<void> {
  const { api } = session;
  const { config, overridesLeftOut } = await withProgress(
    'Exporting',
    api.json<ConfigExport>('GET', '/config', { query: { overrides } }),
  );
  await writeOutput(output, await configText(session, config, { output, format }));
  for (const policy of overridesLeftOut) {
    session.note(
      `warning: "${policy}" has too many overrides for this file. Get them with: spillway overrides export ${policy}`,
    );
  }
}

export async function configText(
  session: Session,
  config: object,
  { output, format }: Pick<ExportOptions, 'output' | 'format'>,
): Promise<string> {
  const schemaUrl = `${session.api.baseUrl}/config/schema`;
  const isJson = format ? format === 'json' : session.wantsJson || /\.json$/i.test(output);
  return isJson
    ? prettyJson({ $schema: schemaUrl, ...config })
    : (await loadYaml()).toYaml(config, schemaUrl);
}

export async function readConfig(name: string, bytes: Buffer): Promise<ConfigFile.ConfigDocument> {
  const { ConfigDocument, UnreadableFile } = await loadYaml();
  try {
    return new ConfigDocument(name, bytes);
  } catch (error) {
    if (!(error instanceof UnreadableFile)) throw error;
    throw Object.assign(new Failure(error.message), { file: name, errors: error.fields });
  }
}

async function apply(
  session: Session,
  path: string,
  options: PreviewOptions & { prune?: boolean },
): Promise<ChangeDiff> {
  const file = await readConfig(inputName(path), await readInput(path, MAX_CONFIG_BYTES));
  const call = {
    path: '/config/apply',
    label: `Sending ${file.name}`,
    query: { prune: options.prune },
    body: file.value,
    file,
    inWords: changeDiffInWords,
    isEmpty: (diff: ChangeDiff) => diff.items.length === 0,
  };
  return makeChange(session, call, options);
}
