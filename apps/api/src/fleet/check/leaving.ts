import type { Decision, PendingDecision } from '@spillway/engine';
import type { ServerResponse } from 'node:http';

/** A caller that leaves while its call waits is charged nothing. */
export function unlessLeft(
  call: PendingDecision,
  response: ServerResponse,
): Promise<Decision | undefined> {
  if (response.destroyed) call.cancel(undefined);
  else response.once('close', () => call.cancel(undefined));
  return call.decision.catch(() => undefined);
}
