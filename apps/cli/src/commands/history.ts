import type { AuditEntry, ChangeDiff, Page } from '@spillway/contracts';
import type { Command } from 'commander';
import { makeChange, withPreviewOptions, type PreviewOptions } from '../confirm-change';
import { changeDiffInWords } from '../diff-words';
import type { CommandContext } from '../session';
import { table, toTheSecond } from '../terminal';

export function addHistoryCommands(program: Command, session: CommandContext): void {
  program
    .command('history')
    .description('List who changed what, newest first')
    .option('--policy <name>', 'only changes to this policy')
    .option('--key <key>', 'only changes that touched this key, imports included')
    .option('--actor <name>', 'only changes by this user or token')
    .option('--limit <count>', 'how many', '20')
    .action(async (query: Record<string, string>) => {
      const page = await session.api.json<Page<AuditEntry>>('GET', '/audit', { query });
      const rows = page.items.map(
        ({ id, at, actor, action, policy, subject, customerName, reason }) => [
          id,
          toTheSecond(at),
          actor.name,
          action,
          policy ?? '',
          customerName ? `${subject} (${customerName})` : subject,
          reason ?? '',
        ],
      );
      session.print(page, () =>
        rows.length > 0
          ? table(['ENTRY', 'TIME', 'ACTOR', 'ACTION', 'POLICY', 'SUBJECT', 'REASON'], rows)
          : ['No changes.'],
      );
    });

  withPreviewOptions(program.command('rollback'))
    .description('Undo a change, by making a new one')
    .argument('<entry>', 'its number in the history')
    .option('--force', 'undo it even where something has been changed again since')
    .action(async (entry: string, options: PreviewOptions & { force?: boolean }) => {
      const call = {
        path: `/audit/${encodeURIComponent(entry)}/rollback`,
        label: 'Rolling back',
        query: { force: options.force },
        inWords: changeDiffInWords,
        isEmpty: (diff: ChangeDiff) => diff.items.length === 0 && !diff.customers?.changes.length,
      };
      await makeChange(session, call, options);
    });
}
