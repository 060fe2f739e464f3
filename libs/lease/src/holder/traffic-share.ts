import { TUNING } from '../tuning';

/** This instance's recent part of one key's traffic, learnt from the totals in the ledger's answers. */
export class TrafficShare {
  private own = 0;
  private all: number;
  private bornUs = -1;
  private total = 0;
  private sampledAtUs = 0;

  constructor(unit: number) {
    this.all = TUNING.sharePriorCalls * Math.max(1, unit);
  }

  /** `ownTokens` of the growth in `total` since the last sample were this instance's. Returns others' tokens. */
  sample(bornUs: number, total: number, ownTokens: number, nowUs: number): number {
    const others = bornUs === this.bornUs ? Math.max(0, total - this.total - ownTokens) : 0;
    if (bornUs === this.bornUs && total > this.total) {
      this.own = this.own * TUNING.shareDecay + Math.min(ownTokens, total - this.total);
      this.all = this.all * TUNING.shareDecay + (total - this.total);
    }
    this.bornUs = bornUs;
    this.total = total;
    this.sampledAtUs = nowUs;
    return others;
  }

  part(nowUs: number): number {
    return nowUs - this.sampledAtUs < TUNING.shareLifetimeUs ? this.own / this.all : 0;
  }
}
