import type * as Grpc from '@grpc/grpc-js';
import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createSecureContext } from 'node:tls';
import { z } from 'zod';
import { StartupError, type Settings } from '../../platform';

const [CERT, KEY, CLIENT_CA] = [
  'SPILLWAY_ENVOY_TLS_CERT',
  'SPILLWAY_ENVOY_TLS_KEY',
  'SPILLWAY_ENVOY_TLS_CLIENT_CA',
];
/** A renewed certificate is taken up with no restart. */
const REREAD_MS = 60_000;

/** Undefined if no certificate is set. */
export function tlsCredentials(
  { experimental }: typeof Grpc,
  settings: Settings,
): Grpc.ServerCredentials | undefined {
  const [certificateFile, privateKeyFile, caCertificateFile] = [CERT, KEY, CLIENT_CA].map((name) =>
    settings.read(name, z.string().optional()),
  );
  if (!certificateFile && !privateKeyFile && !caCertificateFile) return undefined;
  if (!certificateFile || !privateKeyFile) throw new StartupError(`TLS needs ${CERT} and ${KEY}`);
  // The library would start with files that it cannot use, and drop every connection in silence.
  assertUsable(`${CERT} and ${KEY}`, () =>
    createSecureContext({ cert: readFileSync(certificateFile), key: readFileSync(privateKeyFile) }),
  );
  if (caCertificateFile)
    assertUsable(CLIENT_CA, () => new X509Certificate(readFileSync(caCertificateFile)));
  const files = new experimental.FileWatcherCertificateProvider({
    certificateFile,
    privateKeyFile,
    caCertificateFile,
    refreshIntervalMs: REREAD_MS,
  });
  const clientCa = caCertificateFile ? files : null;
  return experimental.createCertificateProviderServerCredentials(files, clientCa, !!clientCa);
}

function assertUsable(variables: string, load: () => unknown): void {
  try {
    load();
  } catch (error) {
    throw new StartupError(`Cannot use ${variables}: ${(error as Error).message}`);
  }
}
