/** One policy's `maxConcurrent`: the admissions of each key that are not yet released. */
export class Slots {
  /** Infinity while the policy sets none. Slots are still counted, so that a later limit starts out right. */
  limit = Infinity;
  taken = 0;
  private readonly takenByKey = new Map<string, number>();

  areFull(key: string): boolean {
    return (this.takenByKey.get(key) ?? 0) >= this.limit;
  }

  take(key: string): void {
    this.taken++;
    this.takenByKey.set(key, (this.takenByKey.get(key) ?? 0) + 1);
  }

  release(key: string): void {
    this.taken--;
    const others = this.takenByKey.get(key)! - 1;
    if (others > 0) this.takenByKey.set(key, others);
    else this.takenByKey.delete(key);
  }
}
