import { Injectable } from '@nestjs/common';
import { Database, fromStoredText, toStoredText } from '../../platform';

export interface StoredPause {
  readonly policy: string;
  readonly key: string;
  readonly untilMs: number;
}

@Injectable()
export class PausesStore {
  constructor(private readonly database: Database) {}

  /** Keeps the later end, if the key is paused already. */
  async extend({ policy, key, untilMs }: StoredPause): Promise<void> {
    await this.database.query(
      `INSERT INTO pauses (policy, key, until) VALUES ($1, $2, $3::timestamptz)
       ON CONFLICT (policy, key) DO UPDATE SET until = greatest(pauses.until, excluded.until)`,
      [policy, toStoredText(key), new Date(untilMs).toISOString()],
    );
  }

  async delete(policy: string, key: string): Promise<void> {
    await this.database.prisma.pause.deleteMany({ where: { policy, key: toStoredText(key) } });
  }

  async deleteEnded(): Promise<void> {
    await this.database.prisma.pause.deleteMany({ where: { until: { lte: new Date() } } });
  }

  async all(): Promise<StoredPause[]> {
    const rows = await this.database.prisma.pause.findMany({
      where: { until: { gt: new Date() } },
    });
    return rows.map(({ policy, key, until }) => ({
      policy,
      key: fromStoredText(key),
      untilMs: until.getTime(),
    }));
  }
}
