import type { Logger } from './types/limiter';

/** Most lines are written from timers and sockets, where a throw would end the host process. */
export function harmless(logger: Logger = { ...console, info: () => {} }): Logger {
  const write = (level: keyof Logger) => (message: string) => {
    try {
      logger[level](`Spillway: ${message}`);
    } catch {
      // There is nowhere left to report it.
    }
  };
  return { info: write('info'), warn: write('warn'), error: write('error') };
}
