import type { EventQueue } from './event-queue';

/** One connection: ordered and reliable in each direction, until it is cut. */
export class SimulatedConnection {
  /** Added to the delay of every message sent while it is set. */
  extraDelayUs = 0;
  private isCut = false;
  private readonly arrivesAtUs = { up: 0, down: 0 };

  constructor(
    private readonly timeline: EventQueue,
    private readonly delayUs: () => number,
  ) {}

  /** What is on its way to the server still arrives, maybe after its own retry. Answers are lost. */
  cut(): void {
    this.isCut = true;
  }

  send(direction: 'up' | 'down', deliver: () => void): void {
    if (this.isCut) return;
    const dueUs = this.timeline.nowUs + this.delayUs() + this.extraDelayUs;
    const atUs = (this.arrivesAtUs[direction] = Math.max(this.arrivesAtUs[direction], dueUs));
    this.timeline.at(atUs, () => {
      if (direction === 'up' || !this.isCut) deliver();
    });
  }
}
