import { createBirpc } from 'birpc';
import { MessageChannel } from 'node:worker_threads';
import { Piscina } from 'piscina';
import { channelOn, type Task, type TaskRequest } from './run-task';

let pool: Piscina<TaskRequest> | undefined;

function newPool(): Piscina<TaskRequest> {
  return new Piscina({
    filename: new URL('./tasks.worker.js', import.meta.url).href,
    execArgv: [],
    // A thread starts when it is first needed, and gives its memory back once it has been idle.
    minThreads: 0,
    idleTimeout: 60_000,
    maxThreads: 2,
    // A task often waits for the database, and a rollup must not queue behind every replay.
    concurrentTasksPerWorker: 16,
    atomics: 'disabled',
    resourceLimits: { maxYoungGenerationSizeMb: 12 },
    // Leases come first when cores are short. Only on Linux has a thread a priority of its own.
    niceIncrement: process.platform === 'linux' ? 5 : 0,
  });
}

/**
 * Runs a task off the event loop that answers leases. Name its type, as in
 * `inWorker<typeof rollUp>('rollUp', …)`, and list it in src/worker-tasks.ts.
 */
export async function inWorker<Run extends Task>(
  name: string,
  input: Parameters<Run>[0],
  host: Parameters<Run>[1],
): Promise<Awaited<ReturnType<Run>>> {
  const { port1, port2 } = new MessageChannel();
  // Copied to the worker and back, an error would lose its class and its code.
  let hostError: unknown;
  createBirpc((host as object | undefined) ?? {}, {
    ...channelOn(port1),
    onFunctionError: (error) => void (hostError ??= error),
  });
  try {
    const request = { name, input, port: port2 };
    return (await (pool ??= newPool()).run(request, { transferList: [port2] })) as never;
  } catch (error) {
    throw hostError ?? error;
  } finally {
    port1.close();
  }
}
