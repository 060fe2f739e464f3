import { PART_ROUNDING } from '../ledger/closure';
import type { AllowanceHolder } from './allowance-holder';

/** One member's allowances on one policy. */
export interface AllowanceShare {
  readonly member: AllowanceHolder;
  isWanted: boolean;
  /** What it is to use: one part in this many of all allowances, or none if 0. */
  divisor: number;
  /** What it may still be using, which is more until it confirms a cut. */
  part: number;
  /** The notice that gave it `divisor`. Infinity until that is sent. */
  toldInSeq: number;
  /** The notice that first gave it any of `part`, and with it the keys that were closed by then. */
  heldSinceSeq: number;
  /** It has had the whole table in this session, and every balance since. */
  hasTable: boolean;
}

/** Shares one policy's allowances out, so that the parts in use never add up to more than 1. */
export class AllowanceShares {
  private readonly byMember = new Map<AllowanceHolder, AllowanceShare>();

  get all(): Iterable<AllowanceShare> {
    return this.byMember.values();
  }

  get size(): number {
    return this.byMember.size;
  }

  get partInUse(): number {
    let part = 0;
    for (const share of this.all) part += share.part;
    return part;
  }

  /** A new session starts with no allowance, though the last one's may still be unreported. */
  restart(member: AllowanceHolder, isWanted: boolean): void {
    const { part = 0, heldSinceSeq = Infinity } = this.byMember.get(member) ?? {};
    const fresh = { divisor: 0, toldInSeq: Infinity, hasTable: false };
    this.byMember.set(member, { member, isWanted, part, heldSinceSeq, ...fresh });
  }

  has(member: AllowanceHolder): boolean {
    return this.byMember.has(member);
  }

  remove(member: AllowanceHolder): void {
    this.byMember.delete(member);
  }

  /**
   * Cuts the parts that are too large at once, and raises those that are too small as cuts are
   * confirmed. Returns whether a cut is still unconfirmed.
   */
  rebalance(mayGrant: boolean): boolean {
    let wanted = 0;
    for (const share of this.all) if (share.isWanted) wanted++;
    let isCutting = false;
    for (const share of this.all) {
      const divisor = mayGrant && share.isWanted ? wanted : 0;
      if (partOf(divisor) < partOf(share.divisor)) assign(share, divisor);
      if (share.member.confirmed >= share.toldInSeq) share.part = partOf(share.divisor);
      if (share.part === 0) share.heldSinceSeq = Infinity;
      if (share.part > partOf(share.divisor)) isCutting = true;
      else if (!share.isWanted) this.remove(share.member);
    }
    if (!mayGrant) return isCutting;

    let room = 1 + PART_ROUNDING - this.partInUse;
    for (const share of this.all) {
      const more = Math.max(0, partOf(wanted) - share.part);
      if (!share.isWanted || share.divisor === wanted || more > room) continue;
      room -= more;
      share.part += more;
      assign(share, wanted);
    }
    return isCutting;
  }

  /** The shares that may still use a key which notice `seq` closed. */
  unconfirmed(seq: number): AllowanceShare[] {
    return [...this.all].filter(
      (share) => share.heldSinceSeq < seq && share.member.confirmed < seq,
    );
  }
}

function partOf(divisor: number): number {
  return divisor === 0 ? 0 : 1 / divisor;
}

function assign(share: AllowanceShare, divisor: number): void {
  share.divisor = divisor;
  share.toldInSeq = Infinity;
}
