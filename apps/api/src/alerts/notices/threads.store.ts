import { randomUUID } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import type { DeliveryState } from '@spillway/contracts';
import { Database, type Transaction } from '../../platform';
import type { Thread, Told } from './thread';

const idOf = ({ ruleId, policy, channelId }: Thread) =>
  ({ ruleId, policy: policy ?? '', channelId }) as const;

@Injectable()
export class ThreadsStore {
  /** By revision. One may list thousands of alerts, and every pass needs them all. */
  private remembered = new Map<string, Told>();

  constructor(private readonly database: Database) {}

  async all(tx: Transaction = this.database.prisma): Promise<Thread[]> {
    const { remembered } = this;
    const rows = await tx.$queryRaw<
      (Pick<Thread, 'ruleId' | 'policy' | 'channelId'> & {
        revision: string;
        told: Told | null;
        since: Date;
        sentAt: Date;
        messageId: string | null;
        state: DeliveryState;
      })[]
    >`SELECT t.rule_id AS "ruleId", nullif(t.policy, '') AS policy, t.channel_id AS "channelId",
             revision, since, sent_at AS "sentAt", message_id AS "messageId", d.state,
             CASE WHEN revision NOT IN (SELECT unnest(${[...remembered.keys()]}::text[])) THEN told END AS told
      FROM alert_threads t LEFT JOIN alert_deliveries d ON d.id = message_id`;
    this.remembered = new Map();
    return rows.map(({ revision, since, sentAt, messageId, state, ...row }) => {
      const told = row.told ?? remembered.get(revision)!;
      this.remembered.set(revision, told);
      const message = messageId === null ? null : { id: messageId, state };
      return { ...row, told, message, sinceMs: since.getTime(), sentAtMs: sentAt.getTime() };
    });
  }

  async save(tx: Transaction, thread: Thread): Promise<void> {
    const id = idOf(thread);
    const fields = {
      revision: randomUUID(),
      told: thread.told as object,
      since: new Date(thread.sinceMs),
      sentAt: new Date(thread.sentAtMs),
      messageId: thread.message?.id ?? null,
    };
    await tx.alertThread.upsert({
      where: { ruleId_policy_channelId: id },
      create: { ...id, ...fields },
      update: fields,
      select: { revision: true },
    });
  }

  async delete(tx: Transaction, thread: Thread): Promise<void> {
    await tx.alertThread.deleteMany({ where: idOf(thread) });
  }
}
