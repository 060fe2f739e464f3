import { Injectable } from '@nestjs/common';
import {
  type ChannelInput,
  type Delivery,
  type DeliveryAttempt,
  type DeliveryQuery,
  type DeliveryState,
  type Page,
} from '@spillway/contracts';
import {
  Database,
  fromStoredJson,
  pageOf,
  toStoredJson,
  toStoredText,
  type Prisma,
  type Rows,
  type Transaction,
} from '../../platform';
import { alertsNamedIn, type AlertNotice } from '../notices/notice';
import { titleOf } from '../notices/wording';
import type { DeliveryProgress } from './back-off';

const MAX_LOGGED_DELIVERIES = 50_000;
/** A channel's messages wait this long for its former address, which may be the same receiver, to be told. */
const CLOSING_GOES_FIRST_MS = 15_000;

const WITHDRAWN = { state: 'superseded', nextAttemptAt: null };
const RETRYING = { nextAttemptAt: { not: null }, attempts: { not: [] } };

export interface DueDelivery {
  id: string;
  notice: AlertNotice;
  earlierAttempts: number;
  /** The latest attempt that reached some recipients and put others off. */
  partial?: Pick<DeliveryAttempt, 'deferred' | 'refused'>;
  createdAtMs: number;
}

function toDelivery(row: Prisma.AlertDeliveryGetPayload<{ include: { channel: true } }>): Delivery {
  const notice = fromStoredJson<AlertNotice>(row.notice);
  const { name, type } = fromStoredJson<ChannelInput>(row.channel.config);
  const { successorId, pausedUntil } = row.channel;
  const dueAt = row.nextAttemptAt;
  const nextAttemptAt = dueAt && pausedUntil && pausedUntil > dueAt ? pausedUntil : dueAt;
  return {
    id: row.id,
    channelId: row.channelId,
    channelName: row.channel.name ?? `${name} (${successorId ? 'former address' : 'deleted'})`,
    channelType: type,
    ruleId: row.ruleId,
    event: notice.event,
    title: titleOf(notice),
    state: row.state as DeliveryState,
    attempts: fromStoredJson(row.attempts),
    createdAt: row.createdAt.toISOString(),
    nextAttemptAt: nextAttemptAt?.toISOString() ?? null,
  };
}

export const noticeColumns = (notice: AlertNotice): { notice: object; keys: string[] } => ({
  notice: toStoredJson(notice),
  keys: alertsNamedIn(notice).flatMap(({ key }) => (key === null ? [] : toStoredText(key))),
});

@Injectable()
export class OutboxStore {
  constructor(private readonly database: Database) {}

  async list({ limit, cursor, failing, ...filters }: DeliveryQuery): Promise<Page<Delivery>> {
    const rows = await this.database.prisma.alertDelivery.findMany({
      where: {
        ...filters,
        OR: failing ? [{ state: 'failed' }, RETRYING] : undefined,
        id: cursor ? { lt: toStoredText(cursor) } : undefined,
      },
      include: { channel: true },
      orderBy: { id: 'desc' },
      take: limit + 1,
    });
    return pageOf(rows.map(toDelivery), limit, ({ id }) => id);
  }

  async find(id: string): Promise<Delivery | null> {
    const row = await this.database.prisma.alertDelivery.findUnique({
      where: { id: toStoredText(id) },
      include: { channel: true },
    });
    return row && toDelivery(row);
  }

  /**
   * A notice says all there is to say of its group, so it replaces any that still waits: an old
   * "firing" can never arrive after its "resolved". Only the latest renewal stays in the log.
   */
  async enqueue(
    tx: Transaction,
    channelId: string,
    notice: AlertNotice,
    renewal: boolean,
  ): Promise<string> {
    const thread = { channelId, group: notice.group };
    await tx.alertDelivery.deleteMany({ where: { ...thread, renewal: true } });
    await this.withdraw(tx, thread);
    return this.add(tx, channelId, notice, renewal);
  }

  add(tx: Transaction, channelId: string, notice: AlertNotice, renewal = false): Promise<string> {
    const waiting = { renewal, state: 'pending', nextAttemptAt: notice.at } as const;
    return this.insert(tx, channelId, notice, waiting);
  }

  /** Takes back messages that still wait. Their threads then send the present state instead. */
  async withdraw(
    tx: Transaction,
    where: { id: string } | { channelId: string; group: string },
  ): Promise<void> {
    await tx.alertDelivery.updateMany({
      where: { ...where, state: 'pending' },
      data: WITHDRAWN,
    });
  }

  /** The same for all that a channel's threads have waiting. */
  async withdrawOfThreads(tx: Transaction, channelId: string): Promise<void> {
    const where = { channelId, state: 'pending', threads: { some: {} } };
    await tx.alertDelivery.updateMany({ where, data: WITHDRAWN });
  }

  /** Ends the back-off of a channel's messages. */
  async makeDue(tx: Transaction, channelId: string, now: Date): Promise<void> {
    await tx.alertDelivery.updateMany({
      where: { channelId, nextAttemptAt: { gt: now } },
      data: { nextAttemptAt: now },
    });
  }

  /** By channel, the messages that have failed and will be tried again. */
  async countRetrying(tx: Transaction = this.database.prisma): Promise<Map<string, number>> {
    const rows = await tx.alertDelivery.groupBy({ by: 'channelId', where: RETRYING, _count: true });
    return new Map(rows.map(({ channelId, _count }) => [channelId, _count]));
  }

  /** A test is never retried, so it counts as failed until its one attempt says otherwise. */
  addTest(channelId: string, notice: AlertNotice): Promise<string> {
    return this.insert(this.database.prisma, channelId, notice, { state: 'failed' });
  }

  private async insert(
    tx: Transaction,
    channelId: string,
    notice: AlertNotice,
    more: { state: DeliveryState; renewal?: boolean; nextAttemptAt?: string },
  ): Promise<string> {
    const { group, policy, rule, at } = notice;
    const { id } = await tx.alertDelivery.create({
      data: {
        channelId,
        group,
        policy,
        ruleId: rule?.id,
        createdAt: at,
        ...noticeColumns(notice),
        ...more,
      },
      select: { id: true },
    });
    return id;
  }

  async channelsWithDue(now: Date): Promise<string[]> {
    const rows = await this.database.query<{ id: string }>(
      `SELECT id FROM alert_channels WHERE coalesce(greatest(busy_until, paused_until) <= $1, true)
       AND id IN (SELECT channel_id FROM alert_deliveries WHERE next_attempt_at <= $1)`,
      [now],
    );
    return rows.map(({ id }) => id);
  }

  async nextDue(channelId: string, now: Date): Promise<DueDelivery | null> {
    const closings = await this.database.prisma.alertDelivery.count({
      where: {
        channel: { successorId: channelId, pausedUntil: null },
        nextAttemptAt: { gt: new Date(now.getTime() - CLOSING_GOES_FIRST_MS) },
        attempts: { equals: [] },
      },
    });
    if (closings > 0) return null;
    const firstOf = (some: Prisma.AlertDeliveryWhereInput): Promise<Rows.AlertDelivery | null> =>
      this.database.prisma.alertDelivery.findFirst({
        where: { ...some, channelId, nextAttemptAt: { lte: now } },
        orderBy: [{ nextAttemptAt: 'asc' }, { id: 'asc' }],
      });
    // An incident does not wait behind a thousand announcements.
    const row = (await firstOf({ threads: { some: {} } })) ?? (await firstOf({}));
    if (!row) return null;
    const attempts = fromStoredJson<DeliveryAttempt[]>(row.attempts);
    return {
      id: row.id,
      notice: fromStoredJson(row.notice),
      earlierAttempts: attempts.length,
      partial: attempts.findLast(({ deferred }) => deferred),
      createdAtMs: row.createdAt.getTime(),
    };
  }

  /** One that was superseded while its attempt was under way is not tried again. */
  async noteAttempt(
    tx: Transaction,
    id: string,
    attempt: DeliveryAttempt,
    fate: DeliveryProgress,
  ): Promise<void> {
    await tx.$executeRaw`
      UPDATE alert_deliveries SET attempts = attempts || ${JSON.stringify(toStoredJson([attempt]))}::text::jsonb
      WHERE id = ${id}`;
    await tx.alertDelivery.updateMany({
      where: { id, state: attempt.ok ? undefined : 'pending' },
      data: fate,
    });
  }

  /** False if it got through, or is no longer the latest word on its group. */
  async requeue(tx: Transaction, id: string, now: Date): Promise<boolean> {
    const count = await tx.$executeRaw`
      UPDATE alert_deliveries d SET state = 'pending', next_attempt_at = ${now}
      WHERE id = ${id} AND state IN ('pending', 'failed')
        AND (notice->>'event' = 'quota' OR EXISTS (SELECT FROM alert_threads WHERE message_id = d.id))`;
    return count > 0;
  }

  /** The latest message of a thread stays, since its delivery state says what the receiver knows. */
  async prune(before: Date): Promise<void> {
    await this.database.query(
      `DELETE FROM alert_deliveries WHERE state <> 'pending' AND created_at < greatest($1, (
         SELECT created_at FROM alert_deliveries ORDER BY id DESC OFFSET ${MAX_LOGGED_DELIVERIES} LIMIT 1))
       AND NOT EXISTS (SELECT FROM alert_threads WHERE message_id = alert_deliveries.id)`,
      [before],
    );
  }
}
