import { createBirpc } from 'birpc';
import type { MessagePort } from 'node:worker_threads';

/** Runs in a worker. `host` has functions that run on the main thread. All is copied on the way. */
export type Task<Input = never, Host = never, Result = unknown> = (
  input: Input,
  host: Host,
) => Result | Promise<Result>;

export interface TaskRequest {
  name: string;
  input: unknown;
  port: MessagePort;
}

/** A call across the port may wait for the database, which has time limits of its own. */
export function channelOn(port: MessagePort): Parameters<typeof createBirpc<object, object>>[1] {
  return {
    post: (message) => port.postMessage(message),
    on: (listener) => port.on('message', listener),
    timeout: -1,
  };
}

export function runTask(task: Task, { input, port }: TaskRequest): unknown {
  return task(input as never, createBirpc({}, channelOn(port)) as never);
}
