import { MAX_IMPORT_BYTES, type ChangeReceipt, type ImportQuery } from '@spillway/contracts';
import { Option, type Command } from 'commander';
import type { ApiCall } from './api';
import { makeChange, withPreviewOptions, type PreviewOptions } from './confirm-change';
import { inputName, readInput, writeOutput } from './files';
import type { CommandContext } from './session';
import { withProgress } from './terminal';

export type ImportOptions = PreviewOptions & Partial<Omit<ImportQuery, keyof PreviewOptions>>;

export function withImportOptions(command: Command): Command {
  return withPreviewOptions(command)
    .argument('<file>', 'a CSV file, or - for stdin')
    .addOption(new Option('--date-order <order>', 'how to read 01/02/2031').choices(['dmy', 'mdy']))
    .addOption(
      new Option('--decimal <mark>', 'the decimal mark, which tells how to read 1.000').choices([
        'point',
        'comma',
      ]),
    )
    .option(
      '--time-zone <zone>',
      "the zone of dates that name none, such as Europe/Berlin (default: UTC; for customers, their monthly quotas' zone)",
    )
    .option('--encoding <name>', "the file's encoding, if it is not Unicode")
    .option('--ignore-unknown-columns', 'leave out columns that are no field');
}

/** `list` is the API's path of the list to import into. */
export async function importCsv<
  Diff extends { changes: unknown[]; fingerprint: string | null; change: ChangeReceipt },
>(
  session: CommandContext,
  { list, file, inWords }: { list: string; file: string; inWords: (diff: Diff) => string[] },
  options: ImportOptions,
): Promise<void> {
  const { prune, dateOrder, decimal, timeZone, encoding, ignoreUnknownColumns } = options;
  const body = await readInput(file, MAX_IMPORT_BYTES);
  const call = {
    path: `${list}/import`,
    label: `Reading ${(body.length / 1e6).toFixed(1)} MB`,
    query: { prune, dateOrder, decimal, timeZone, encoding, ignoreUnknownColumns },
    body,
    file: { name: inputName(file) },
    inWords,
    isEmpty: (diff: Diff) => diff.changes.length === 0,
  };
  await makeChange(session, call, options);
}

export async function exportCsv(
  session: CommandContext,
  list: string,
  { output, ...query }: { output: string } & ApiCall['query'],
): Promise<void> {
  const download: Promise<string | Buffer> = session.wantsJson
    ? session.api
        .all(list, query)
        .then((items) => items.map((item) => `${JSON.stringify(item)}\n`).join(''))
    : session.api.bytes('GET', `${list}/export`, { query });
  await writeOutput(output, await withProgress('Exporting', download));
}
