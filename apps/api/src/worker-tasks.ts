// What a worker thread can run. Nothing imported here may import a feature's index.ts, which would
// load the whole server into each thread.
import { runTask, type Task, type TaskRequest } from './platform/workers/run-task';

const TASKS: Record<string, () => Promise<Task>> = {
  rollUp: async () => (await import('./usage/storage/rollup.task')).rollUp,
  hashPages: async () => (await import('./usage/storage/key-edits')).hashPages,
  mergeDays: async () => (await import('./usage/statements/merge-days.task')).mergeDays,
  whatIf: async () => (await import('./usage/tuning/what-if.task')).whatIf,
  diagnose: async () => (await import('./usage/tuning/diagnosis.task')).diagnose,
  replayPlans: async () => (await import('./usage/customers/plan-replays.task')).replayPlans,
};

export default async function run(request: TaskRequest): Promise<unknown> {
  return runTask(await TASKS[request.name]!(), request);
}
