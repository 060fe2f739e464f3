import { Injectable } from '@nestjs/common';
import { promisify } from 'node:util';
import { constants, gunzip, gzip } from 'node:zlib';
import { Database } from '../../../platform';

/** A takeover waits for a statement that holds this, so none of an old owner's comes after it. */
const WHILE_OWNER = 'SELECT FROM ledger_owner WHERE term = $1 FOR SHARE';

/** In format 1 the journal was the record of quotas. In format 2 it has only copies of them. */
const FORMAT_WITH_QUOTAS = 1;
const FORMAT = 2;

export interface Segment {
  readonly id: number;
  readonly lines: string[];
}

@Injectable()
export class LedgerJournalStore {
  constructor(private readonly database: Database) {}

  /** Oldest first. */
  async *segments(): AsyncGenerator<Segment> {
    for (let id = 0; ;) {
      const segment = await this.first('id > $1 ORDER BY id', id);
      if (!segment) return;
      id = segment.id;
      yield segment;
    }
  }

  /** Those in format 1, newest first. Each is marked as done when the next is asked for. */
  async *segmentsWithQuotas(): AsyncGenerator<Segment> {
    for (;;) {
      const segment = await this.first('format = $1 ORDER BY id DESC', FORMAT_WITH_QUOTAS);
      if (!segment) return;
      yield segment;
      await this.database.query(`UPDATE ledger_segments SET format = ${FORMAT} WHERE id = $1`, [
        segment.id,
      ]);
    }
  }

  /** Safe to repeat. Throws if the ledger has passed to another server. */
  async append(term: number, { id, lines }: Segment): Promise<void> {
    const entries = await promisify(gzip)(lines.join('\n'), {
      level: constants.Z_BEST_SPEED,
      chunkSize: 256 * 1024,
    });
    const written = await this.database.query(
      `INSERT INTO ledger_segments (id, format, accounts)
       SELECT $2, ${FORMAT}, $3 FROM (${WHILE_OWNER}) AS owner
       ON CONFLICT (id) DO UPDATE SET id = excluded.id RETURNING id`,
      [term, id, entries],
    );
    if (written.length === 0) throw new Error('Another server has taken the ledger over');
  }

  async deleteBefore(term: number, id: number): Promise<void> {
    await this.database.query(
      `DELETE FROM ledger_segments WHERE id < $2 AND EXISTS (${WHILE_OWNER})`,
      [term, id],
    );
  }

  private async first(condition: string, value: number): Promise<Segment | undefined> {
    const [row] = await this.database.query<{ id: string; accounts: Buffer }>(
      `SELECT id, accounts FROM ledger_segments WHERE ${condition} LIMIT 1`,
      [value],
    );
    if (!row) return undefined;
    return { id: Number(row.id), lines: String(await promisify(gunzip)(row.accounts)).split('\n') };
  }
}
