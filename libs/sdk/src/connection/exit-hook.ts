/** What a limiter does as its process ends without `close()`. */
export interface ExitActions {
  /** The event loop has run empty. Work that this starts keeps the process until it is done. */
  drain(): Promise<void>;
  /** A signal has come, which the process may survive. */
  flush(): void;
  /** The process ends now, and nothing can be awaited any more. */
  leave(): void;
}

const FATAL_SIGNALS = ['SIGTERM', 'SIGINT', 'SIGHUP'] as const;

const registered = new Set<ExitActions>();

function drainAll(): void {
  for (const actions of registered) void actions.drain();
}

function leaveAll(): void {
  for (const actions of registered) actions.leave();
}

/**
 * This runs first and has already been removed, so the signal does what it would have done without
 * it: the service's own handlers run, or else the process dies of it. `signal-exit` runs last, and
 * so kills a process whose own `once` handler has just begun a graceful stop.
 */
function onSignal(signal: NodeJS.Signals): void {
  if (process.listenerCount(signal) > 0) for (const actions of registered) actions.flush();
  else {
    leaveAll();
    // Windows can raise no SIGHUP.
    process.kill(process.pid, process.platform === 'win32' ? 'SIGTERM' : signal);
  }
  // The service's handler may raise the signal again once it has finished.
  queueMicrotask(() => registered.size > 0 && process.prependOnceListener(signal, onSignal));
}

/** Holds until the returned function is called. One set of listeners serves every limiter. */
export function atExit(actions: ExitActions): () => void {
  if (registered.size === 0) {
    process.on('beforeExit', drainAll).on('exit', leaveAll);
    for (const signal of FATAL_SIGNALS) process.prependOnceListener(signal, onSignal);
  }
  registered.add(actions);
  return () => {
    registered.delete(actions);
    if (registered.size > 0) return;
    process.off('beforeExit', drainAll).off('exit', leaveAll);
    for (const signal of FATAL_SIGNALS) process.off(signal, onSignal);
  };
}
