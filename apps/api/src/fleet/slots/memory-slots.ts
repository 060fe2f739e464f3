import type { SlotResult } from '@spillway/lease/slots';
import type { SavedSlots } from './saved-slots';
import { MAX_KEYS, tooManyKeys, type SlotChange, type SlotStore } from './slot-store';

/** A single server's slots. */
export class MemorySlots implements SlotStore {
  private readonly byPolicy = new Map<string, Map<string, Omit<SlotResult, 'answers'>>>();

  constructor(
    private readonly clock: { nowUs(): number },
    private readonly saved: SavedSlots,
  ) {}

  async update(policy: string, key: string, change: SlotChange): Promise<SlotResult> {
    await this.saved.load();
    let keys = this.byPolicy.get(policy);
    if (!keys) this.byPolicy.set(policy, (keys = new Map()));
    if (!keys.has(key) && keys.size >= MAX_KEYS) throw tooManyKeys(policy);
    const before = keys.get(key)?.entry ?? this.saved.restore(policy, key);
    const result = change(before, this.clock.nowUs());
    if (result.entry) keys.set(key, { entry: result.entry, expiresAtUs: result.expiresAtUs });
    else keys.delete(key);
    this.saved.noteChange(policy, key, before, result.entry);
    return result;
  }

  dropExpired(): void {
    const nowUs = this.clock.nowUs();
    for (const [policy, keys] of this.byPolicy) {
      for (const [key, { expiresAtUs }] of keys) if (expiresAtUs <= nowUs) keys.delete(key);
      if (keys.size === 0) this.byPolicy.delete(policy);
    }
  }
}
