import { gapsInWords, type Statement } from '@spillway/contracts';
import type { Command } from 'commander';
import { writeOutput } from '../files';
import type { CommandContext } from '../session';
import { plain, toTheSecond, withProgress } from '../terminal';
import { outputOption } from './config';

type StatementOptions = { output: string } & Partial<
  Record<'month' | 'from' | 'to' | 'customer' | 'policy', string>
>;

export function addStatementCommand(program: Command, session: CommandContext): void {
  program
    .command('statement')
    .description("Write each customer's exact totals as CSV; with --json, as JSON")
    .option('--month <month>', 'such as 2030-01 (default: this month)')
    .option('--from <day>', 'the first day, such as 2030-01-15')
    .option('--to <day>', 'the last day (default: today)')
    .option('--customer <id>', 'only this customer, over its own billing period')
    .option('--policy <name>', 'only this policy')
    .addOption(outputOption())
    .action(async ({ output, ...period }: StatementOptions) => {
      const query = { ...period, format: session.wantsJson ? 'json' : 'csv' };
      const download = session.api.bytes('GET', '/statements', { query });
      await writeOutput(output, await withProgress('Reading the statement', download));
      // On stderr, so that it is seen when the statement goes to a file.
      const { missing, items, periods } = await session.api.json<Statement>('GET', '/statements', {
        query: { ...period, limit: 1 },
      });
      if (items.length === 0 && periods[0]) {
        const [from, to] = [periods[0].from, periods[0].to].map(toTheSecond);
        const whose =
          period.customer === undefined ? 'any key' : `the id ${JSON.stringify(period.customer)}`;
        session.note(`No calls are on record for ${whose} from ${from} to ${to}.`);
      }
      for (const gap of gapsInWords(missing)) process.stderr.write(`Warning: ${plain(gap)}\n`);
    });
}
