import { Injectable } from '@nestjs/common';
import { keyHashOf } from '../../fleet';
import { Database, type Transaction } from '../../platform';

export interface Announcement {
  policy: string;
  key: string;
  /** When the key's quota resets, after which it may be announced again. */
  untilMs: number;
}

/** Which keys each quota rule has announced. A rule goes by its name, which a rollback keeps. */
@Injectable()
export class AnnouncementsStore {
  constructor(private readonly database: Database) {}

  /** The positions of the keys that have spent at least their `tokens`, and are not yet announced. */
  async due(
    ruleName: string,
    policy: string,
    keys: { key: string; tokens: number }[],
    now: Date,
  ): Promise<number[]> {
    const rows = await this.database.query<{ position: number }>(
      `SELECT position::int - 1 AS position
       FROM unnest($3::text[], $4::bigint[]) WITH ORDINALITY AS wanted (key_hash, tokens, position),
       LATERAL (SELECT FROM quota_balances b WHERE b.policy = $2 AND b.key_hash = wanted.key_hash
                  AND b.spent >= wanted.tokens LIMIT 1) AS balance
       WHERE (SELECT true FROM alert_announcements a WHERE a.rule_name = $1 AND a.policy = $2
                AND a.key_hash = wanted.key_hash AND a.until > $5) IS NULL`,
      [
        ruleName,
        policy,
        keys.map(({ key }) => keyHashOf(key)),
        keys.map(({ tokens }) => tokens),
        now,
      ],
    );
    return rows.map(({ position }) => position);
  }

  async save(
    tx: Transaction,
    ruleName: string,
    { policy, key, untilMs }: Announcement,
  ): Promise<void> {
    const id = { ruleName, policy, keyHash: keyHashOf(key) };
    const until = new Date(untilMs);
    await tx.alertAnnouncement.upsert({
      where: { policy_keyHash_ruleName: id },
      create: { ...id, until },
      update: { until },
    });
  }

  async renameRule(tx: Transaction, from: string, to: string): Promise<void> {
    if (from === to) return;
    await tx.alertAnnouncement.deleteMany({ where: { ruleName: to } });
    await tx.alertAnnouncement.updateMany({ where: { ruleName: from }, data: { ruleName: to } });
  }

  async eraseKey(tx: Transaction, policy: string, key: string): Promise<void> {
    await tx.alertAnnouncement.deleteMany({ where: { policy, keyHash: keyHashOf(key) } });
  }

  async prune(before: Date): Promise<void> {
    await this.database.prisma.alertAnnouncement.deleteMany({ where: { until: { lt: before } } });
  }
}
