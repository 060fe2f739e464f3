import { plural } from '@spillway/contracts';
import type { Command } from 'commander';
import { writeOutput } from '../files';
import type { CommandContext } from '../session';
import { configText, outputOption } from './config';

export function addEnvoyCommand(program: Command, session: CommandContext): void {
  program
    .command('import-envoy')
    .description(
      'Turn config files of envoyproxy/ratelimit into a file to apply; it needs no server',
    )
    .argument('<files...>', 'YAML files or ConfigMaps that hold them, or - for stdin')
    .addOption(outputOption())
    .addHelpText(
      'after',
      '\nExample:\n  spillway import-envoy config/*.yaml -o limits.yaml\n  spillway apply limits.yaml',
    )
    .action(async (files: string[], { output }: { output: string }) => {
      const { importFiles } = await import('../envoy/import-files');
      const { policies, losses } = await importFiles(files);
      await writeOutput(output, await configText(session, { policies }, { output }));
      for (const { file, line, field, message } of losses) {
        session.note(`warning: ${file}:${line}: ${field} ${message}`);
      }
      session.note(
        `Made ${plural(Object.keys(policies).length, 'policy', 'policies')}. Check them with: spillway diff`,
      );
    });
}
