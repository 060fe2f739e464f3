import { SLOT_LAPSE_US, type SlotEntry } from '@spillway/lease/slots';
import { hash } from 'node:crypto';
import type { Database } from '../../platform';

type Held = SlotEntry['held'];

/**
 * Keeps the slots of /check's callers through a single server's restart. An instance states its own
 * again when it reconnects, but such a caller has only a receipt. Saving follows the answer, so that
 * no call waits for the database. Rows have a hash for a name, and so hold no key to erase.
 */
export class SavedSlots {
  private loading: Promise<void> | undefined;
  private readonly loaded = new Map<string, Held>();
  private unsaved = new Map<string, Held>();

  /** The clock counts from 1970, so its times hold in the next process. */
  constructor(
    private readonly database: Database,
    private readonly clock: { nowUs(): number },
  ) {}

  /** Reads once. Call it only when this server owns the ledger, since the one before it saves until then. */
  load(): Promise<void> {
    return (this.loading ??= this.read().catch((error: unknown) => {
      this.loading = undefined;
      throw error;
    }));
  }

  /** Gives what the last process saved of a key, once. */
  restore(policy: string, key: string): SlotEntry | undefined {
    if (this.loaded.size === 0) return undefined;
    const id = idOf(policy, key);
    const held = this.loaded.get(id);
    this.loaded.delete(id);
    return held && { held, line: [] };
  }

  noteChange(policy: string, key: string, before?: SlotEntry, after?: SlotEntry): void {
    const [earlier, lasting] = [this.lastingOf(before), this.lastingOf(after)];
    if (earlier.length + lasting.length === 0) return;
    this.unsaved.set(idOf(policy, key), Object.fromEntries(lasting));
  }

  async save(): Promise<void> {
    const changes = this.unsaved;
    if (changes.size === 0) return;
    this.unsaved = new Map();
    const rows = [...changes].map(([id, held]) => ({
      id,
      held: JSON.stringify(held),
      until_us: Object.values(held).reduce((latest, atUs) => Math.max(latest, atUs), 0),
    }));
    try {
      await this.database.query(
        `WITH changed AS (SELECT * FROM json_to_recordset($1::json) AS (id text, held text, until_us float8)),
              emptied AS (DELETE FROM check_slots WHERE id IN (SELECT id FROM changed WHERE until_us = 0))
         INSERT INTO check_slots SELECT id, held, to_timestamp(until_us / 1e6) FROM changed WHERE until_us > 0
         ON CONFLICT (id) DO UPDATE SET held = excluded.held, expires_at = excluded.expires_at`,
        [JSON.stringify(rows)],
      );
    } catch (error) {
      this.unsaved = new Map([...changes, ...this.unsaved]);
      throw error;
    }
  }

  async deleteExpired(): Promise<void> {
    await this.database.prisma.checkSlots.deleteMany({ where: { expiresAt: { lt: new Date() } } });
  }

  private async read(): Promise<void> {
    const where = { expiresAt: { gt: new Date() } };
    for (const { id, held } of await this.database.prisma.checkSlots.findMany({ where })) {
      this.loaded.set(id, JSON.parse(held) as Held);
    }
  }

  /** Those that last longer than an instance's do without renewal. */
  private lastingOf(entry: SlotEntry | undefined): [ticket: string, untilUs: number][] {
    const renewedUntilUs = this.clock.nowUs() + SLOT_LAPSE_US;
    return Object.entries(entry?.held ?? {}).filter(([, untilUs]) => untilUs > renewedUntilUs);
  }
}

function idOf(policy: string, key: string): string {
  return hash('sha256', JSON.stringify([policy, key]), 'base64url');
}
