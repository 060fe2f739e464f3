import { ROLES, type ApiToken, type CreatedToken } from '@spillway/contracts';
import { Option, type Command } from 'commander';
import { duration } from '../confirm-change';
import { Failure } from '../failure';
import type { CommandContext } from '../session';
import { plain, table, toTheSecond } from '../terminal';

const orNever = (time: string | null): string => (time ? toTheSecond(time) : 'never');

export function addTokenCommands(program: Command, session: CommandContext): void {
  const tokens = program
    .command('tokens')
    .description('List, create and revoke API tokens')
    .helpCommand(false);

  tokens
    .command('list')
    .description('List tokens')
    .action(async () => {
      const items = await session.api.all<ApiToken>('/tokens');
      const rows = items.map(({ id, name, role, policies, hint, expiresAt, lastUsedAt }) => [
        id,
        name,
        role,
        policies?.join(',') ?? 'all',
        `${hint}…`,
        orNever(expiresAt),
        orNever(lastUsedAt),
      ]);
      session.print({ items }, () =>
        rows.length > 0
          ? table(['ID', 'NAME', 'ROLE', 'POLICIES', 'TOKEN', 'EXPIRES', 'LAST USED'], rows)
          : ['No tokens.'],
      );
    });

  tokens
    .command('create')
    .description('Create a token, and print it this once')
    .argument('<name>', 'what it is for')
    .addOption(
      new Option('--role <role>', 'what it may do; a service needs only sdk')
        .choices(ROLES)
        .makeOptionMandatory(),
    )
    .option(
      '--policy <name>',
      'restrict it to this policy; repeat for more',
      (name, earlier: string[] = []) => [...earlier, name],
    )
    .option('--expires-in <duration>', 'how long it works, such as 90d', duration)
    .action(
      async (
        name: string,
        { role, policy, expiresIn }: { role: string; policy?: string[]; expiresIn?: string },
      ) => {
        const created = await session.api.json<CreatedToken>('POST', '/tokens', {
          body: { name, role, policies: policy, expiresIn },
        });
        session.print(created, () => [created.token]);
        if (!session.wantsJson)
          session.note(`Created the ${role} token "${created.name}". It is not shown again.`);
      },
    );

  tokens
    .command('revoke')
    .description('Revoke a token, and end its connections')
    .argument('<token>', 'its id, or its name')
    .action(async (idOrName: string) => {
      const all = await session.api.all<ApiToken>('/tokens');
      const matches = all.filter(({ id, name }) => id === idOrName || name === idOrName);
      const [token] = matches;
      if (!token) throw new Failure(`No token has the id or name "${idOrName}"`);
      if (matches.length > 1)
        throw new Failure(
          `Several tokens have this name. Give an id: ${matches.map(({ id }) => id).join(', ')}`,
        );
      await session.api.json('DELETE', `/tokens/${token.id}`);
      session.print(token, () => [plain(`Revoked "${token.name}".`)]);
    });
}
