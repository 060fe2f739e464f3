import { Server, ServerCredentials, type sendUnaryData } from '@grpc/grpc-js';
import { loadEnvoyService, LOOPBACK } from '@spillway/testbed';
import { promisify } from 'node:util';

const OK = { overallCode: 'OK' };

/** The floor: the same library, which only answers OK. Resolves with its port. */
export async function listen(): Promise<number> {
  const server = new Server({ 'grpc.enable_channelz': 0 });
  server.addService(await loadEnvoyService(), {
    ShouldRateLimit: (_: unknown, done: sendUnaryData<object>) => done(null, OK),
  });
  return promisify(server.bindAsync.bind(server))(
    `${LOOPBACK}:0`,
    ServerCredentials.createInsecure(),
  );
}
