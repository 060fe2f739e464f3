import { setFlagsFromString } from 'node:v8';
import { InvitationsService } from '../access/invitations.service';
import { Database, Lifecycle, PublicUrl, VERSION, type Logger, type Settings } from '../platform';
import { createLogger } from '../platform/logger';
import { startServer, type RunningServer } from '../server';
import { maintenanceOn } from './maintenance';
import { offerMaintenance } from './maintenance-socket';

const STOP_TIMEOUT_MS = 25_000;

/** The handlers stay, because Ctrl-C under npm arrives twice: from the terminal, and passed on. */
function stopSignal(): Promise<string> {
  return new Promise((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => resolve(signal));
  });
}

async function openMaintenanceSocket(
  { app }: RunningServer,
  settings: Settings,
  logger: Logger,
): Promise<void> {
  try {
    const socket = await offerMaintenance(
      settings.dataDir,
      maintenanceOn(app.get(Database), settings, app.get(PublicUrl)),
    );
    app.get(Lifecycle).onShutdown('connections', () => socket.close().closeAllConnections());
  } catch (err) {
    logger.warn({ err }, 'The command reset-password will need this server to be stopped');
  }
}

/** For people, on stderr. The set-up link is a secret, and so stays out of the log on stdout. */
async function greet({ app }: RunningServer): Promise<void> {
  const setup = await app.get(InvitationsService).setupLink();
  const lines = [`Spillway ${VERSION} is at ${app.get(PublicUrl).to('/')}`];
  if (setup) lines.push('Create the first admin with this link, which works once:', setup.url);
  process.stderr.write(`\n${lines.join('\n')}\n\n`);
}

export async function serve(settings: Settings, database: Database): Promise<never> {
  // On a large machine V8 lets a heap reach four times its live size before it collects, and bulk
  // work then leaves hundreds of megabytes of garbage resident.
  setFlagsFromString('--heap-growing-percent=75');
  const logger = createLogger(settings.logLevel);
  const server = await startServer(settings, logger, database);
  const stopping = stopSignal();
  // One forgotten promise must not drop every service's connection.
  process.on('unhandledRejection', (err) =>
    logger.error({ err }, 'A promise was rejected and not handled'),
  );

  if (!settings.databaseUrl) await openMaintenanceSocket(server, settings, logger);
  logger.info(
    {
      url: server.url,
      version: VERSION,
      database: settings.databaseUrl ? 'server' : settings.dataDir,
      redis: Boolean(settings.redisUrl),
    },
    'Listening',
  );
  await greet(server);

  const failing = server.app.get(Lifecycle).failure.then((failure) => ({ failure }));
  const cause = await Promise.race([stopping.then((signal) => ({ signal })), failing]);
  logger['failure' in cause ? 'error' : 'info'](cause, 'Stopping');
  setTimeout(() => {
    logger.error('Gave up waiting for a clean stop');
    process.exit(1);
  }, STOP_TIMEOUT_MS);
  await server.stop();
  logger.info('Stopped');
  process.exit('failure' in cause ? 1 : 0);
}
