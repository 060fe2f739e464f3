import type { Leave, Renewal } from '@spillway/contracts';

const MAX_HELD = 32;

/**
 * Holds back an instance's renewals while it has yet to apply a change. Its right to allowances
 * under an old limit thus ends within one lifetime of the change, which is how long entries keep the
 * old allowances back.
 */
export class RenewalGate {
  private held: (Renewal | Leave)[] = [];

  constructor(
    private readonly isBehind: () => boolean,
    private readonly pass: (message: Renewal | Leave) => void,
  ) {}

  receive(message: Renewal | Leave): void {
    // Whatever it had asked for is of no use to an instance that starts afresh, or leaves.
    if (message.type === 'leave' || message.policies) this.held = [];
    const prolongs = message.type === 'renew' && message.clockUs !== undefined;
    if (this.held.length === 0 && !(prolongs && this.isBehind())) this.pass(message);
    else if (this.held.length < MAX_HELD) this.held.push(message);
  }

  /** Call it when the instance has applied a change. */
  review(): void {
    if (!this.isBehind()) for (const message of this.held.splice(0)) this.pass(message);
  }
}
