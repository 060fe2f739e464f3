import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { Duplex } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { MessageChannel, Worker } from 'node:worker_threads';
import { causeOf, StartupError } from '../startup-error';
import { lockFolder } from './folder-lock';

const PIECE_BYTES = 32 * 1024;

/** What `pg` needs of a socket, over a message port. No network port is opened. */
class WorkerSocket extends Duplex {
  private readonly port;
  private delivered = Promise.resolve();

  constructor(worker: Worker, isUrgent: boolean) {
    super();
    const { port1, port2 } = new MessageChannel();
    worker.postMessage({ port: port2, isUrgent }, [port2]);
    this.port = port1.on('message', (replies: Uint8Array[]) => {
      this.delivered = this.delivered.then(() => this.deliver(replies));
    });
  }

  /** A large reply arrives in pieces, as over a network, so that parsing it holds up nothing else. */
  private async deliver(replies: Uint8Array[]): Promise<void> {
    for (const reply of replies) {
      for (let at = 0; at < reply.length && !this.writableEnded; at += PIECE_BYTES) {
        if (at > 0) await nextTurn();
        this.push(reply.subarray(at, at + PIECE_BYTES));
      }
    }
  }

  connect(): void {
    process.nextTick(() => this.emit('connect'));
  }

  setNoDelay(): void {}
  ref(): void {}
  unref(): void {}
  override _read(): void {}

  override _writev(chunks: { chunk: Buffer }[], done: () => void): void {
    // Copied, because a Buffer is a view of memory that `pg` goes on using.
    const messages = chunks.map(({ chunk }) => new Uint8Array(chunk));
    this.port.postMessage(
      messages,
      messages.map(({ buffer }) => buffer),
    );
    done();
  }

  override _final(done: () => void): void {
    this.push(null);
    done();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.port.close();
    done(error);
  }
}

/** PostgreSQL compiled to WebAssembly, on a worker thread so that no query blocks the event loop. */
export class EmbeddedPostgres {
  private constructor(
    private readonly worker: Worker,
    private readonly fsyncCount: Int32Array,
    private readonly unlock: () => void,
  ) {}

  /** Once started, a crash of the worker is left uncaught: the process must not outlive its data. */
  static async start(dataDir: string): Promise<EmbeddedPostgres> {
    const unlock = lockFolder(dataDir);
    const fsyncCount = new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT));
    const folder = join(dataDir, 'postgres');
    const startWorker = (): Worker =>
      new Worker(new URL('./pglite.worker.js', import.meta.url), {
        workerData: { folder, fsyncCount },
        execArgv: [],
      });
    let worker: Worker;
    try {
      if (!existsSync(folder)) await once(startWorker(), 'exit');
      worker = startWorker();
      await once(worker, 'message');
    } catch (error) {
      unlock();
      throw new StartupError(`The database in ${dataDir} does not open: ${causeOf(error)}`);
    }
    worker.on('message', (cause: string) => {
      throw new Error(
        `The embedded database stopped, and will recover at the next start: ${cause}`,
      );
    });
    return new EmbeddedPostgres(worker, fsyncCount, unlock);
  }

  get fsyncs(): number {
    return Atomics.load(this.fsyncCount, 0);
  }

  /** An urgent connection shares the one session: see shared-session.js. */
  connect(isUrgent: boolean): Duplex {
    return new WorkerSocket(this.worker, isUrgent);
  }

  async stop(): Promise<void> {
    this.worker.postMessage('close');
    await once(this.worker, 'exit');
    this.unlock();
  }
}
