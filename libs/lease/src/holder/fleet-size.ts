import { TUNING } from '../tuning';

/** How many instances use a policy. A larger count is used at once, a smaller one once it has lasted. */
export class FleetSize {
  /** As the server last said. */
  told = 1;
  private used = 1;
  private smallerSinceUs = Infinity;

  tell(count: number, nowUs: number): void {
    const used = this.at(nowUs);
    this.told = Math.max(1, count);
    if (this.told < used) this.smallerSinceUs = Math.min(this.smallerSinceUs, nowUs);
    else {
      this.used = this.told;
      this.smallerSinceUs = Infinity;
    }
  }

  at(nowUs: number): number {
    if (nowUs - this.smallerSinceUs >= TUNING.smallerFleetAfterUs) {
      this.used = this.told;
      this.smallerSinceUs = Infinity;
    }
    return this.used;
  }

  /** A count lasts only while the server could correct it. */
  connectionLost(nowUs: number): void {
    this.at(nowUs);
    this.smallerSinceUs = Infinity;
  }

  connectionRegained(nowUs: number): void {
    this.tell(this.told, nowUs);
  }
}
