// @ts-check
// PGlite on its own thread. This is JavaScript because a worker is loaded by Node itself, with no
// compiler in between, when the server runs from source.
import { PGlite } from '@electric-sql/pglite';
import {
  closeSync,
  fsyncSync,
  openSync,
  renameSync,
  rmSync,
  existsSync,
  readdirSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { parentPort, workerData } from 'node:worker_threads';
import { SharedSession } from './shared-session.js';

/** @type {{ folder: string, fsyncCount: Int32Array }} */
const { folder, fsyncCount } = workerData;
const parent = /** @type {import('node:worker_threads').MessagePort} */ (parentPort);

const SETTINGS = [
  'fsync=on',
  // The WebAssembly build's fdatasync does nothing.
  'wal_sync_method=fsync',
  'timezone=UTC',
  // The system caches the files too, so a larger cache here costs memory and gains little.
  'shared_buffers=32MB',
  'max_wal_size=256MB',
  'min_wal_size=32MB',
  // ANALYZE holds the only session, for a time in proportion to this.
  'default_statistics_target=10',
];

/** @param {string} path */
function syncPath(path) {
  // Windows can neither open a folder nor flush a file opened for reading.
  if (process.platform === 'win32') return;
  const descriptor = openSync(path, 'r');
  fsyncSync(descriptor);
  closeSync(descriptor);
}

/** A kill part of the way through would leave a folder that never opens, so it is made aside. */
async function initialise() {
  const draft = `${folder}.initialising`;
  rmSync(draft, { recursive: true, force: true });
  await (await PGlite.create(draft)).close();
  for (const entry of readdirSync(draft, { recursive: true, encoding: 'utf8' })) {
    syncPath(join(draft, entry));
  }
  syncPath(draft);
  renameSync(draft, folder);
  syncPath(dirname(folder));
}

/**
 * PGlite's file system has no fsync, so PostgreSQL's calls to it would succeed and do nothing.
 * @param {any} files Emscripten's NODEFS
 */
function addFsync(files) {
  files.stream_ops.fsync = (/** @type {{ nfd?: number, node: unknown }} */ stream) => {
    if (stream.nfd === undefined) syncPath(files.realPath(stream.node));
    else fsyncSync(stream.nfd);
    Atomics.add(fsyncCount, 0, 1);
    return 0;
  };
}

/**
 * When PostgreSQL aborts, as it does when it cannot write its log, PGlite swallows the abort and
 * carries on with damaged state. Ending here leaves the folder as a crash would, which is safe.
 * @param {{ _PostgresMainLoopOnce(): void }} postgres
 */
function stopOnAbort(postgres) {
  const step = postgres._PostgresMainLoopOnce;
  postgres._PostgresMainLoopOnce = () => {
    try {
      step();
    } catch (error) {
      if (!(error instanceof Error) || error.name !== 'RuntimeError') throw error;
      parent.postMessage(lastPanic ?? error.message);
      process.exit(1);
    }
  };
}

/** @type {string | undefined} */
let lastPanic;

if (!existsSync(folder)) {
  await initialise();
  // Only the end of this thread frees all that initialising took. Another opens the folder.
  process.exit(0);
}
const database = await PGlite.create(folder, {
  onStderr(line) {
    lastPanic = /(?:PANIC|FATAL): +(.*)/.exec(line)?.[1] ?? lastPanic;
    return false;
  },
  startParams: [
    ...PGlite.defaultStartParams.filter((flag) => flag !== '-F'),
    ...SETTINGS.flatMap((setting) => ['-c', setting]),
  ],
}).catch((error) => {
  throw new Error(lastPanic ?? error.message);
});
stopOnAbort(database.Module);
addFsync(
  /** @type {any} */ (database.Module.FS.lookupPath(PGlite.paths.PGDATA, {}).node).mount.type,
);

const redoPath = join(dirname(folder), 'urgent.redo');
const session = new SharedSession((message) => database.execProtocolRawSync(message), {
  path: redoPath,
  descriptor: openSync(redoPath, 'a', 0o600),
});
syncPath(dirname(folder));

/** @type {import('node:worker_threads').MessagePort | undefined} */
let connection;
let isClosing = false;

/** @param {{ port: import('node:worker_threads').MessagePort, isUrgent: boolean }} request */
function accept({ port, isUrgent }) {
  /** @param {Uint8Array[]} replies */
  const answer = (replies) =>
    port.postMessage(
      replies,
      replies.map((reply) => /** @type {ArrayBuffer} */ (reply.buffer)),
    );
  if (!isUrgent) {
    connection?.close();
    connection = port;
    session.reset();
  }
  port.on('message', (/** @type {Uint8Array[]} */ messages) => {
    if (isClosing) return;
    if (isUrgent) session.runUrgently(messages, answer);
    else if (port === connection) answer(session.run(messages));
  });
}

async function close() {
  isClosing = true;
  await database.close();
  process.exit(0);
}

parent.on('message', (message) => void (message === 'close' ? close() : accept(message)));
parent.postMessage('ready');
