import { Injectable } from '@nestjs/common';
import { isHashedKey } from '@spillway/contracts/keys';
import {
  batchesOf,
  Database,
  fromStoredJson,
  fromStoredText,
  toStoredText,
  type Transaction,
} from '../../platform';
import { withAlertsReplaced, type NamedAlert } from '../notices/notice';
import { consolePathOf } from '../tracked-alert';
import { noticeColumns } from './outbox.store';

const REWRITTEN_AT_ONCE = 50;

type Replace = (alert: NamedAlert) => NamedAlert | undefined;

/** Erases or hashes the keys that stored messages name. */
@Injectable()
export class MessageKeysStore {
  constructor(private readonly database: Database) {}

  /** An incident's messages stay, and still go out, so that an incident elsewhere is not left open. */
  async eraseKey(tx: Transaction, policy: string, key: string): Promise<void> {
    const where = { policy, keys: { has: toStoredText(key) } };
    await tx.alertDelivery.deleteMany({
      where: { ...where, notice: { path: ['event'], equals: 'quota' } },
    });
    const rows = await tx.alertDelivery.findMany({ where, select: { id: true } });
    for (const batch of batchesOf(rows, REWRITTEN_AT_ONCE)) {
      await this.rewrite(tx, batch, (alert) => (alert.key === key ? undefined : alert));
    }
  }

  async hashKeys(policy: string, hash: (key: string) => string): Promise<void> {
    const rows = await this.database.query<{ id: string; keys: string[] }>(
      'SELECT id, keys FROM alert_deliveries WHERE policy = $1',
      [policy],
    );
    const plain = rows.filter(({ keys }) => !keys.map(fromStoredText).every(isHashedKey));
    const hashed = (alert: NamedAlert): NamedAlert => {
      if (alert.key === null) return alert;
      const key = hash(alert.key);
      const [was, is] = [alert.key, key].map((each) => consolePathOf({ policy, key: each }));
      return { ...alert, key, url: alert.url.replace(was!, is!) };
    };
    await this.rewriteEach(plain, hashed);
  }

  private async rewriteEach(deliveries: { id: string }[], replace: Replace): Promise<void> {
    for (const batch of batchesOf(deliveries, REWRITTEN_AT_ONCE)) {
      await this.database.transaction((tx) => this.rewrite(tx, batch, replace));
    }
  }

  private async rewrite(
    tx: Transaction,
    deliveries: { id: string }[],
    replace: Replace,
  ): Promise<void> {
    const rows = await tx.$queryRaw<{ id: string; notice: unknown }[]>`
      SELECT id, notice FROM alert_deliveries WHERE id = ANY(${deliveries.map(({ id }) => id)}) FOR UPDATE`;
    const rewritten = rows.map(({ id, notice }) => ({
      id,
      ...noticeColumns(withAlertsReplaced(fromStoredJson(notice), replace)),
    }));
    await tx.$executeRaw`
      UPDATE alert_deliveries d SET notice = r.notice, keys = r.keys
      FROM jsonb_to_recordset(${JSON.stringify(rewritten)}::text::jsonb) AS r(id text, notice jsonb, keys text[])
      WHERE d.id = r.id`;
  }
}
