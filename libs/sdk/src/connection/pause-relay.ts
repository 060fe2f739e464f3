import type { PauseRequest, PausesMessage } from '@spillway/contracts';
import type { ConnectionParts } from './connection-parts';

interface Unacknowledged {
  readonly policy: string;
  readonly key: string;
  readonly untilUs: number;
  readonly done: () => void;
}

/** As many as the server keeps of one policy. Past this, the oldest hold only in this process. */
const MAX_UNACKNOWLEDGED = 10_000;

/** Takes this instance's pauses to the server, and brings the fleet's into the engine. */
export class PauseRelay {
  private readonly unacknowledged = new Map<number, Unacknowledged>();
  private lastSeq = 0;

  constructor(
    private readonly parts: ConnectionParts,
    private readonly connection: {
      readonly isConnected: boolean;
      send(message: PauseRequest): void;
    },
  ) {}

  /** Resolves once the server has it, or after the time-out. It is then sent when it can be. */
  share(policy: string, key: string, forMs: number): Promise<void> {
    const { clock, settings, firstSync } = this.parts;
    const { unacknowledged } = this;
    if (unacknowledged.size >= MAX_UNACKNOWLEDGED) {
      unacknowledged.delete(unacknowledged.keys().next().value!);
    }
    return new Promise((resolve) => {
      const mayBeHeard = this.connection.isConnected || firstSync.holding;
      const timer = setTimeout(resolve, mayBeHeard ? settings.timeoutMs : 0);
      const done = (): void => {
        clearTimeout(timer);
        resolve();
      };
      const pause = { policy, key, untilUs: clock.nowUs() + forMs * 1000, done };
      unacknowledged.set(++this.lastSeq, pause);
      this.send(this.lastSeq, pause);
    });
  }

  sendAgain(): void {
    for (const [seq, pause] of this.unacknowledged) this.send(seq, pause);
  }

  receive({ pauses, whole, acknowledged = 0, refused }: PausesMessage): void {
    const { engine, settings } = this.parts;
    this.unacknowledged.get(acknowledged)?.done();
    this.unacknowledged.delete(acknowledged);
    if (refused) settings.logger.warn(`a pause holds in this process alone: ${refused}`);
    if (whole) {
      const own = [...this.unacknowledged.values()].map(
        (pause) => [pause.policy, pause.key, this.leftMs(pause)] as const,
      );
      return engine.replacePauses([...pauses, ...own]);
    }
    for (const pause of pauses) engine.followPause(...pause);
  }

  private send(seq: number, pause: Unacknowledged): void {
    const { policy, key } = pause;
    const forMs = this.leftMs(pause);
    if (forMs === 0) this.unacknowledged.delete(seq);
    else if (this.connection.isConnected)
      this.connection.send({ type: 'pause', seq, policy, key, forMs });
  }

  private leftMs({ untilUs }: Unacknowledged): number {
    return Math.max(0, (untilUs - this.parts.clock.nowUs()) / 1000);
  }
}
