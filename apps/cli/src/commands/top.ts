import { durationMs, formatCount, limitInBrief, plural, type KeyPage } from '@spillway/contracts';
import { Option, type Command } from 'commander';
import { setTimeout } from 'node:timers/promises';
import { duration } from '../confirm-change';
import { EXIT_CODES, Failure } from '../failure';
import type { CommandContext } from '../session';
import { paint, plain, table } from '../terminal';

const MIN_INTERVAL_MS = 250;
const MAX_INTERVAL_MS = 3_600_000;
const BARS = '▁▂▃▄▅▆▇█';
const SPARKLINE_POINTS = 15;
/** From the top left, with long lines cut off and not wrapped. */
const [START_FRAME, END_LINE, END_FRAME] = ['\x1b[H\x1b[?7l', '\x1b[K\n', '\x1b[J\x1b[?7h'];
const CLEAR_SCREEN = '\x1b[2J';

interface TopOptions {
  policy?: string;
  window: string;
  limit: string;
  interval: string;
  once?: boolean;
  watch?: boolean;
}

/** A gap is no data, and a dot is data with nothing exhausted. */
function sparkline(steps: (number | null)[]): string {
  const highest = Math.max(...steps.map((step) => step ?? 0));
  return steps
    .map((step) =>
      step ? BARS[Math.ceil((step / highest) * BARS.length) - 1] : step === null ? ' ' : '·',
    )
    .join('');
}

function pageInWords({ items, total, folded }: KeyPage, window: string): string[] {
  if (items.length === 0) return [`No key was exhausted in the last ${window}.`];
  const rows = items.map((row) => [
    row.exhausted,
    row.admitted,
    row.rejected,
    row.waited,
    row.shadowRejected,
    sparkline(row.sparkline),
    limitInBrief(row.limit),
    row.policy,
    row.key,
  ]);
  const ofFolded = folded
    ? [`${formatCount(folded.rejected)} more rejections were counted under no key.`]
    : [];
  return [
    `${plural(total, 'key')} exhausted in the last ${window}`,
    ...table(
      ['EXHAUSTED', 'ADMITTED', 'REJECTED', 'WAITED', 'SHADOW', 'TREND', 'LIMIT', 'POLICY', 'KEY'],
      rows,
    ),
    ...ofFolded,
  ];
}

async function top(
  session: CommandContext,
  { policy, window, limit, interval, once, watch }: TopOptions,
): Promise<void> {
  const read = (): Promise<KeyPage> =>
    session.api.json('GET', '/exhausted', {
      query: { policy, window, limit, points: SPARKLINE_POINTS },
    });
  const redraws = process.stdout.isTTY && !session.wantsJson && !once;
  let page = await read();
  let readAt = new Date();
  let trouble: string | undefined;
  if (redraws) process.stdout.write(CLEAR_SCREEN);
  for (;;) {
    if (redraws) {
      const asOf = `As of ${readAt.toLocaleTimeString()}.`;
      const status = trouble
        ? paint('red', `${asOf} ${plain(trouble)}`)
        : paint('dim', `${asOf} Ctrl+C ends.`);
      const lines = [status, ...pageInWords(page, window)].slice(
        0,
        Math.max(process.stdout.rows - 1, 4),
      );
      process.stdout.write(START_FRAME + lines.join(END_LINE) + END_LINE + END_FRAME);
    } else if (trouble) session.note(trouble);
    else session.print(page, () => pageInWords(page, window));
    if (!redraws && !watch) return;

    await setTimeout(Math.min(Math.max(durationMs(interval), MIN_INTERVAL_MS), MAX_INTERVAL_MS));
    try {
      page = await read();
      [readAt, trouble] = [new Date(), undefined];
    } catch (error) {
      // A restart of the server is just when someone is watching.
      if (!(error instanceof Failure) || error.exitCode !== EXIT_CODES.unreachable) throw error;
      trouble = error.message;
    }
  }
}

export function addTopCommand(program: Command, session: CommandContext): void {
  program
    .command('top')
    .description('Show the most exhausted keys, live')
    .option('--policy <name>', 'only keys of this policy')
    .option('--window <duration>', 'how far back to count', duration, '5m')
    .option('--limit <count>', 'how many keys', '20')
    .option('--interval <duration>', 'how often to refresh', duration, '2s')
    .option('--once', 'print once, as it does into a pipe or with --json')
    .addOption(
      new Option('--watch', 'keep printing, also into a pipe or with --json').conflicts('once'),
    )
    .action((options: TopOptions) => top(session, options));
}
