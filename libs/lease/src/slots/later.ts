/** A slot holder's timer in Node. After pending I/O, an answer that is here is not taken for a time-out. */
export function later(delayMs: number, work: () => void): void {
  if (delayMs === 0) setImmediate(work);
  else setTimeout(() => setImmediate(work), delayMs).unref();
}
