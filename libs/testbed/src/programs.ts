import { appendFileSync, existsSync, readdirSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import which from 'which';

/** Each system program, with the names that its executable goes by. */
const EXECUTABLES = {
  postgres: ['postgres'],
  pg_dump: ['pg_dump'],
  pgbouncer: ['pgbouncer'],
  redis: ['redis-server', 'valkey-server'],
  chromium: ['chromium-headless-shell', 'chromium', 'chromium-browser', 'google-chrome'],
  nginx: ['nginx'],
  prometheus: ['prometheus'],
  promtool: ['promtool'],
  alertmanager: ['prometheus-alertmanager', 'alertmanager'],
  python: ['python3'],
  git: ['git'],
  curl: ['curl'],
  jq: ['jq'],
  openssl: ['openssl'],
  'docker-compose': ['docker-compose'],
};
export type Program = keyof typeof EXECUTABLES;

const DEBIAN_POSTGRES = '/usr/lib/postgresql';

/** Debian keeps servers off an ordinary user's PATH. */
function searchPath(): string {
  const versions = existsSync(DEBIAN_POSTGRES) ? readdirSync(DEBIAN_POSTGRES) : [];
  const newestFirst = versions.sort((a, b) => Number(b) - Number(a));
  const postgresFolders = newestFirst.map((version) => join(DEBIAN_POSTGRES, version, 'bin'));
  return [process.env.PATH, '/usr/sbin', ...postgresFolders].join(delimiter);
}

export function findProgram(program: Program): string | undefined {
  const path = searchPath();
  return EXECUTABLES[program]
    .map((name) => which.sync(name, { path, nothrow: true }))
    .find((found) => found !== null);
}

export function programPath(program: Program): string {
  const path = findProgram(program);
  if (!path) throw new Error(`${EXECUTABLES[program].join(' or ')} is not installed`);
  return path;
}

/**
 * The gate for a suite that needs system programs: `describe.runIf(canRun('Ledger', 'redis'))`.
 * A missing program throws under CI=true. Otherwise the suite is named, on a line of the file
 * SPILLWAY_SKIPPED_FILE that `npm test` prints in its summary, or on stderr without that file.
 */
export function canRun(suite: string, ...programs: Program[]): boolean {
  const missing = programs.filter((program) => !findProgram(program));
  if (missing.length === 0) return true;

  const notice = `${suite}: needs ${missing.join(' and ')}`;
  if (process.env.CI === 'true') throw new Error(`${notice}, and CI=true skips nothing`);
  const skippedFile = process.env.SPILLWAY_SKIPPED_FILE;
  if (skippedFile) appendFileSync(skippedFile, `${notice}\n`);
  else console.warn(`Skipped ${notice}`);
  return false;
}
