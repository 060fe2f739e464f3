import {
  durationMs,
  durationSchema,
  MAX_WAIT_MS,
  type ChangeReceipt,
  type FieldError,
} from '@spillway/contracts';
import { InvalidArgumentError, Option, type Command } from 'commander';
import type { ApiCall } from './api';
import { effectsInWords, receiptInWords } from './diff-words';
import { EXIT_CODES, Failure } from './failure';
import type { CommandContext } from './session';
import { canAsk, withProgress } from './terminal';

export interface ChangeOptions {
  reason?: string;
  yes?: boolean;
  wait: string;
}

export interface PreviewOptions extends ChangeOptions {
  dryRun?: boolean;
  expect?: string;
}

export function duration(text: string): string {
  const { data, error } = durationSchema.safeParse(text);
  if (error) throw new InvalidArgumentError(`It ${error.issues[0]!.message}.`);
  return data;
}

function wait(text: string): string {
  if (durationMs(duration(text)) > MAX_WAIT_MS)
    throw new InvalidArgumentError('It must be at most 30s.');
  return text;
}

export function withChangeOptions(command: Command): Command {
  return command
    .option('-m, --reason <text>', 'why, for the history')
    .option('-y, --yes', 'never ask first')
    .addOption(
      new Option('--wait <duration>', 'how long to wait for every instance to apply it, up to 30s')
        .argParser(wait)
        .default('2s'),
    );
}

export function withDryRun(command: Command): Command {
  return withChangeOptions(command).option(
    '-n, --dry-run',
    'show what would change, and change nothing',
  );
}

export function withPreviewOptions(command: Command): Command {
  return withDryRun(command).option(
    '--expect <fingerprint>',
    'refuse unless it does just what the preview with this fingerprint showed',
  );
}

export function changeQuery({ reason, wait }: ChangeOptions): ApiCall['query'] {
  return { reason, waitMs: durationMs(wait) };
}

/** A call that has a dry run. */
export interface Previewable<Diff> extends ApiCall {
  path: string;
  /** For the progress line. */
  label: string;
  file?: { name: string; withLines?(errors: FieldError[]): FieldError[] };
  inWords(diff: Diff): string[];
  isEmpty(diff: Diff): boolean;
  /** Which warnings to print. Unset, all. */
  showsWarning?: (warning: FieldError) => boolean;
}

type AnyDiff = { fingerprint: string | null; change: ChangeReceipt };

/** Makes a change. A person at a terminal sees it first, and then gets exactly what they saw or nothing. */
export async function makeChange<Diff extends AnyDiff>(
  session: CommandContext,
  call: Previewable<Diff>,
  options: PreviewOptions,
): Promise<Diff> {
  const asksFirst = !options.dryRun && !options.yes && !session.wantsJson && canAsk();
  const dryRun = Boolean(options.dryRun) || asksFirst;
  const first = await send(session, call, options, dryRun, options.expect);
  const isPending = dryRun && !call.isEmpty(first);
  const previewEnd = asksFirst
    ? []
    : [`Nothing was changed. Fingerprint, for --expect: ${first.fingerprint}`];
  session.print(first, () => [
    ...call.inWords(first),
    ...effectsInWords(first.change),
    ...(isPending ? previewEnd : receiptInWords(first.change)),
  ]);
  const warnings = first.change.warnings.filter((warning) => call.showsWarning?.(warning) ?? true);
  session.warn(call.file?.withLines?.(warnings) ?? warnings, call.file?.name);
  if (!asksFirst || !isPending) return first;

  if (!(await session.confirm('Make this change?'))) throw new Failure('Nothing was changed');
  const made = await send(session, call, options, false, first.fingerprint!);
  session.print(made, () => receiptInWords(made.change));
  return made;
}

async function send<Diff>(
  session: CommandContext,
  { path, label, query, body, file }: Previewable<Diff>,
  options: ChangeOptions,
  dryRun: boolean,
  ifMatch: string | undefined,
): Promise<Diff> {
  const call = { query: { ...query, ...changeQuery(options), dryRun }, body, ifMatch };
  try {
    return await withProgress(label, session.api.json<Diff>('POST', path, call));
  } catch (error) {
    if (error instanceof Failure && file) {
      error.file = file.name;
      error.errors = file.withLines?.(error.errors) ?? error.errors;
    }
    throw error;
  }
}

/** `subject` is as in "this key". */
export async function confirmErasure(
  session: CommandContext,
  subject: string,
  yes = false,
): Promise<void> {
  if (yes) return;
  if (!canAsk())
    throw new Failure('Erasing cannot be undone. Add --yes to go ahead', EXIT_CODES.usage);
  if (!(await session.confirm(`Erase all that is stored about ${subject}, for good?`)))
    throw new Failure('Nothing was erased');
}
