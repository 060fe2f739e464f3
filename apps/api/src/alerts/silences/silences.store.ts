import { Injectable } from '@nestjs/common';
import type { Page, Silence, SilenceQuery } from '@spillway/contracts';
import {
  Database,
  fromStoredText,
  pageOf,
  toStoredText,
  type Rows,
  type Transaction,
} from '../../platform';
import { policyFilter } from '../policy-access';
import { SilenceSet } from './silence-set';

function toSilence({ deletedRuleName, ...row }: Rows.AlertSilence): Silence {
  const now = new Date();
  return {
    ...row,
    key: row.key && fromStoredText(row.key),
    match: row.match as Silence['match'],
    note: fromStoredText(row.note),
    startsAt: row.startsAt.toISOString(),
    endsAt: row.endsAt.toISOString(),
    state: row.endsAt <= now ? 'ended' : row.startsAt <= now ? 'active' : 'scheduled',
  };
}

@Injectable()
export class SilencesStore {
  constructor(private readonly database: Database) {}

  async list(
    { state, cursor, limit }: SilenceQuery,
    policies: readonly string[] | null,
  ): Promise<Page<Silence>> {
    const rows = await this.database.prisma.alertSilence.findMany({
      where: {
        policy: policyFilter(policies),
        id: cursor ? { lt: toStoredText(cursor) } : undefined,
        endsAt: state === 'current' ? { gt: new Date() } : undefined,
      },
      orderBy: { id: 'desc' },
      take: limit + 1,
    });
    return pageOf(rows.map(toSilence), limit, ({ id }) => id);
  }

  async inForce(now: Date): Promise<SilenceSet> {
    const where = { startsAt: { lte: now }, endsAt: { gt: now } };
    const rows = await this.database.prisma.alertSilence.findMany({ where });
    return new SilenceSet(rows.map(toSilence));
  }

  countCurrent(tx: Transaction): Promise<number> {
    return tx.alertSilence.count({ where: { endsAt: { gt: new Date() } } });
  }

  async find(tx: Transaction, id: string): Promise<Silence | null> {
    const row = await tx.alertSilence.findUnique({ where: { id: toStoredText(id) } });
    return row && toSilence(row);
  }

  async create(
    tx: Transaction,
    silence: Omit<Rows.AlertSilence, 'id' | 'deletedRuleName'>,
  ): Promise<Silence> {
    const { key, note } = silence;
    const data = { ...silence, key: key && toStoredText(key), note: toStoredText(note) };
    return toSilence(await tx.alertSilence.create({ data }));
  }

  async end(tx: Transaction, id: string): Promise<Silence> {
    return toSilence(await tx.alertSilence.update({ where: { id }, data: { endsAt: new Date() } }));
  }

  /** A rollback or a config file brings a deleted rule back by its name, with another id. */
  async detach(tx: Transaction, ruleId: string, ruleName: string): Promise<void> {
    await tx.alertSilence.updateMany({ where: { ruleId }, data: { deletedRuleName: ruleName } });
  }

  async attach(tx: Transaction, ruleId: string, ruleName: string): Promise<void> {
    await tx.alertSilence.updateMany({
      where: { deletedRuleName: ruleName },
      data: { ruleId, deletedRuleName: null },
    });
  }

  async hasCurrentOfKeys(policy: string, match: Silence['match']): Promise<boolean> {
    const where = { policy, match, key: { not: null }, endsAt: { gt: new Date() } };
    return (await this.database.prisma.alertSilence.count({ where })) > 0;
  }

  /** A prefix has no hash, and may be most of a credential, so its silence goes. */
  async hashKeys(tx: Transaction, policy: string, hash: (key: string) => string): Promise<void> {
    const where = { policy, key: { not: null } };
    await tx.alertSilence.deleteMany({ where: { ...where, match: 'prefix' } });
    for (const { id, key, note } of await tx.alertSilence.findMany({ where })) {
      const hashed = hash(fromStoredText(key!));
      if (hashed === key) continue;
      const data = { key: hashed, note: note.replaceAll(key!, hashed) };
      await tx.alertSilence.update({ where: { id }, data });
    }
  }

  async eraseKey(tx: Transaction, policy: string, key: string): Promise<void> {
    await tx.alertSilence.deleteMany({ where: { policy, key: toStoredText(key), match: 'exact' } });
  }

  async prune(before: Date): Promise<void> {
    await this.database.prisma.alertSilence.deleteMany({ where: { endsAt: { lt: before } } });
  }
}
