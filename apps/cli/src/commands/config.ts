import {
  MAX_CONFIG_BYTES,
  type ChangeDiff,
  type ConfigExport,
  type FieldError,
} from '@spillway/contracts';
import type * as ConfigFile from '@spillway/contracts/config-file';
import { Option, type Command } from 'commander';
import { makeChange, withPreviewOptions, type PreviewOptions } from '../confirm-change';
import { changeDiffInWords } from '../diff-words';
import { EXIT_CODES, Failure } from '../failure';
import { inputName, readInput, STANDARD_STREAM, writeOutput } from '../files';
import type { CommandContext } from '../session';
import { withProgress } from '../terminal';
import { load } from './server';

const FILES_HELP = 'YAML or JSON files, each over those before it, or - for stdin';
const PRUNE_HELP = "also delete what the file's lists leave out";

type ApplyOptions = PreviewOptions & { prune?: boolean; source?: string };
type Validation = Record<'errors' | 'warnings', FieldError[]>;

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

const sourceOption = (): Option =>
  new Option(
    '--source <url>',
    'a link to the file in git; apply marks what it lists as managed there',
  ).env('SPILLWAY_SOURCE');

export function addConfigCommands(program: Command, session: CommandContext): void {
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
    .argument('<files...>', FILES_HELP)
    .option('--prune', PRUNE_HELP)
    .addOption(sourceOption())
    .action(async (files: string[], options: ApplyOptions) => {
      const preview = { ...options, dryRun: true, wait: '1ms' };
      // Only an apply marks what it lists, so a diff needs no source.
      const { items } = await apply(session, files, preview, ({ field }) => field !== 'source');
      if (items.length > 0) process.exitCode = EXIT_CODES.differences;
    });

  withPreviewOptions(program.command('apply').option('--prune', PRUNE_HELP))
    .description('Make the server match a file, in one change; it deletes only with --prune')
    .argument('<files...>', FILES_HELP)
    .addOption(sourceOption())
    .addHelpText(
      'after',
      '\nExample:\n  spillway export -o limits.yaml\n  spillway apply limits.yaml -m "Raise the pro plan"',
    )
    .action(
      async (files: string[], options: ApplyOptions) => void (await apply(session, files, options)),
    );

  program
    .command('validate')
    .description('Check files as apply would, with no server')
    .argument('<files...>', FILES_HELP)
    .action((files: string[]) => validate(session, files));

  program
    .command('release')
    .description('Stop marking a policy as managed by a file, and leave it as it is')
    .argument('<name>')
    .option('--alert-rule', 'the name is that of an alert rule')
    .action(async (name: string, { alertRule }: { alertRule?: true }) => {
      const id = `${alertRule ? 'alertRules' : 'policies'}.${name}`;
      await session.api.json('DELETE', `/config/managed/${encodeURIComponent(id)}`);
      session.print({ released: id }, () => ['Released.']);
    });

  program
    .command('schema')
    .description('Write the JSON Schema of such a file, for editors')
    .addOption(outputOption())
    .action(async ({ output }: { output: string }) =>
      writeOutput(output, prettyJson(await session.api.json('GET', '/config/schema'))),
    );
}

async function exportConfig(
  session: CommandContext,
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
  session: CommandContext,
  config: object,
  { output, format }: Pick<ExportOptions, 'output' | 'format'>,
): Promise<string> {
  const schemaUrl = `${session.api.baseUrl}/config/schema`;
  const isJson = format ? format === 'json' : session.wantsJson || /\.json$/i.test(output);
  return isJson
    ? prettyJson({ $schema: schemaUrl, ...config })
    : (await loadYaml()).toYaml(config, schemaUrl);
}

export function readConfig(name: string, bytes: Buffer): Promise<ConfigFile.ConfigDocument> {
  return reading(name, ({ ConfigDocument }) => new ConfigDocument(name, bytes));
}

/** For a file that may hold several documents. */
export function readDocuments(name: string, bytes: Buffer): Promise<ConfigFile.ConfigDocument[]> {
  return reading(name, ({ ConfigDocument, splitDocuments }) =>
    splitDocuments(name, bytes).map((text) => new ConfigDocument(name, Buffer.from(text))),
  );
}

async function reading<Result>(
  name: string,
  read: (yaml: typeof ConfigFile) => Result,
): Promise<Result> {
  const yaml = await loadYaml();
  try {
    return read(yaml);
  } catch (error) {
    if (!(error instanceof yaml.UnreadableFile)) throw error;
    throw Object.assign(new Failure(error.message), { file: name, errors: error.fields });
  }
}

async function readLayers(paths: string[]): Promise<ConfigFile.LayeredConfig> {
  const documents: ConfigFile.ConfigDocument[] = [];
  for (const path of paths)
    documents.push(await readConfig(inputName(path), await readInput(path, MAX_CONFIG_BYTES)));
  return new (await loadYaml()).LayeredConfig(documents);
}

async function validate(session: CommandContext, paths: string[]): Promise<void> {
  const file = await readLayers(paths);
  const checks = await load<{ validate(file: unknown): Promise<Validation> }>('api/validate.js');
  const found = await checks.validate(file.value);
  const [errors, warnings] = [file.withLines(found.errors), file.withLines(found.warnings)];
  session.warn(warnings, file.name);
  if (errors.length > 0)
    throw Object.assign(new Failure(`${file.name} is not valid`), { file: file.name, errors });
  session.print({ valid: true, warnings }, () => [`${file.name} is valid.`]);
}

async function apply(
  session: CommandContext,
  paths: string[],
  options: ApplyOptions,
  showsWarning?: (warning: FieldError) => boolean,
): Promise<ChangeDiff> {
  const file = await readLayers(paths);
  const call = {
    path: '/config/apply',
    label: `Sending ${file.name}`,
    query: { prune: options.prune, source: options.source || undefined },
    body: file.value,
    file,
    inWords: changeDiffInWords,
    isEmpty: (diff: ChangeDiff) => diff.items.length === 0,
    showsWarning,
  };
  return makeChange(session, call, options);
}
