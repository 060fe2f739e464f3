import type { Decision, PendingDecision } from '@spillway/engine';
import type { ServerResponse } from 'node:http';
import type { Actor } from '../../access';

/** Whoever asks the server for decisions in one request. If it disconnects, its waiting calls cost nothing. */
export class Caller {
  private waiting: PendingDecision[] | undefined;
  private hasLeft = false;

  /** Usage shows `service` as the source of the calls. `onDisconnect` is used only once a call waits. */
  constructor(
    readonly actor: Actor,
    readonly service: string,
    private readonly onDisconnect: (listener: () => void) => void,
  ) {}

  static overHttp(actor: Actor, response: ServerResponse, service = serviceOf(actor)): Caller {
    return new Caller(actor, service, (listener) => {
      if (response.destroyed) listener();
      else response.on('close', listener);
    });
  }

  /** Resolves with undefined if the caller disconnects first. */
  waitFor(call: PendingDecision): Promise<Decision | undefined> {
    if (!this.waiting) {
      this.waiting = [];
      this.onDisconnect(() => this.leave());
    }
    if (this.hasLeft) call.cancel(undefined);
    else this.waiting.push(call);
    return call.decision.catch(nothing);
  }

  private leave(): void {
    this.hasLeft = true;
    for (const call of this.waiting!) call.cancel(undefined);
  }
}

function serviceOf({ kind, name }: Actor): string {
  return kind === 'token' ? name : 'console';
}

function nothing(): undefined {
  return undefined;
}
