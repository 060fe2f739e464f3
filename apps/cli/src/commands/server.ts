import type { Command } from 'commander';

const SETTINGS_HELP = `
The environment configures it, and these options take the place of their variables:
  HOST, PORT            where it listens (127.0.0.1, 4700)
  DATABASE_URL          a PostgreSQL server; unset, the embedded database
  SPILLWAY_DATA_DIR     the embedded database's folder (.spillway)
  REDIS_URL             the ledger that several replicas share
  SPILLWAY_ADMIN_TOKEN  a bearer token with the admin role`;

const DATA_HELP = `
It needs no token, but the server's own settings: DATABASE_URL, or else the embedded
database's SPILLWAY_DATA_DIR. Only restore needs the server to be stopped.`;

const VARIABLES = { host: 'HOST', port: 'PORT', dataDir: 'SPILLWAY_DATA_DIR' } as const;
type ServerOptions = Partial<Record<keyof typeof VARIABLES, string>>;

/** The server and the demo are bundles of their own beside this one, and read only the environment. */
export async function load<Module>(bundle: string, options: ServerOptions = {}): Promise<Module> {
  for (const [option, variable] of Object.entries(VARIABLES)) {
    const value = options[option as keyof ServerOptions];
    if (value !== undefined) process.env[variable] = value;
  }
  return (await import(new URL(`../${bundle}`, import.meta.url).href)) as Module;
}

async function runOnServer(argv: string[], options: ServerOptions): Promise<void> {
  const { run } = await load<{ run(argv: string[]): Promise<void> }>('api/commands.js', options);
  await run(argv);
}

const listening = (command: Command): Command =>
  command
    .option('--host <address>', 'the address to listen on')
    .option('-p, --port <port>', 'the port to listen on');

const withDataDir = (command: Command): Command =>
  command.option('--data-dir <folder>', "the embedded database's folder");

export function addServerCommands(program: Command): void {
  withDataDir(listening(program.command('serve')))
    .description('Serve the API and the console')
    .addHelpText('after', SETTINGS_HELP)
    .action((options: ServerOptions) => runOnServer(['serve'], options));

  listening(program.command('demo'))
    .description('Serve a console with demo services and traffic, in a data folder of its own')
    .action(async (options: ServerOptions) => void (await load('demo/main.js', options)));

  const dataCommands = [
    ['backup', '<file>', 'Write everything in the database to a file'],
    ['restore', '<file>', 'Fill an empty database from a backup'],
    [
      'reset-password',
      '<email>',
      "Print a link that sets a user's password, for an admin who is locked out",
    ],
  ] as const;
  for (const [name, operand, description] of dataCommands) {
    withDataDir(program.command(`${name} ${operand}`))
      .description(description)
      .addHelpText('after', DATA_HELP)
      .action((value: string, options: ServerOptions) => runOnServer([name, value], options));
  }
}
