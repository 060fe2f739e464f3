// Only one process can open the embedded database. So that a password can be reset while the server
// runs, it offers that on a Unix socket in the data folder, to whoever could read the data anyway.
import { once } from 'node:events';
import { mkdirSync, rmSync } from 'node:fs';
import { createServer, request, type IncomingMessage, type Server } from 'node:http';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { causeOf, StartupError } from '../platform/startup-error';
import type { Maintenance } from './maintenance';

/** macOS's limit, a little under Linux's. A longer path would be cut short without a word. */
const MAX_SOCKET_PATH_BYTES = 103;

const socketPathIn = (dataDir: string): string => join(dataDir, 'run', 'socket');

export async function offerMaintenance(dataDir: string, maintenance: Maintenance): Promise<Server> {
  const path = socketPathIn(dataDir);
  if (Buffer.byteLength(path) > MAX_SOCKET_PATH_BYTES)
    throw new Error(`${path} is too long for a socket`);
  rmSync(dirname(path), { recursive: true, force: true });
  mkdirSync(dirname(path), { mode: 0o700 });

  const server = createServer((call, reply) => {
    text(call)
      .then(async (email) => reply.end(await maintenance.resetPassword(email)))
      .catch((error: unknown) => reply.writeHead(500).end(causeOf(error)));
  });
  await once(server.listen(path), 'listening');
  return server;
}

export function maintenanceOfRunningServer(dataDir: string): Maintenance {
  async function call(path: string, body: string): Promise<IncomingMessage> {
    const sent = request({
      socketPath: socketPathIn(dataDir),
      method: 'POST',
      path,
      agent: false,
    }).end(body);
    const [reply] = (await once(sent, 'response').catch((error: unknown) => {
      throw new StartupError(
        `Another process is using ${dataDir} and does not answer (${causeOf(error)}). Stop it, and try again`,
      );
    })) as [IncomingMessage];
    if (reply.statusCode !== 200) throw new StartupError(await text(reply));
    return reply;
  }
  return {
    resetPassword: async (email) => text(await call('/reset-password', email)),
  };
}
