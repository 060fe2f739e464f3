/** Until when each paused key is paused, on the engine's clock. A pause may come before its policy. */
export class Pauses {
  private readonly byPolicy = new Map<string, Map<string, number>>();

  /** By key. An entry may have ended. */
  of(policy: string): Map<string, number> {
    let ends = this.byPolicy.get(policy);
    if (!ends) this.byPolicy.set(policy, (ends = new Map()));
    return ends;
  }

  /** Pauses that overlap end with the latest. */
  extend(policy: string, key: string, untilUs: number): void {
    const ends = this.of(policy);
    ends.set(key, Math.max(untilUs, ends.get(key) ?? -Infinity));
  }

  /** Drops those that end by this time, and returns their policies and keys. */
  dropEnded(byUs: number): [policy: string, key: string][] {
    const dropped: [string, string][] = [];
    for (const [policy, ends] of this.byPolicy) {
      for (const [key, untilUs] of ends) {
        if (untilUs <= byUs && ends.delete(key)) dropped.push([policy, key]);
      }
    }
    return dropped;
  }
}
