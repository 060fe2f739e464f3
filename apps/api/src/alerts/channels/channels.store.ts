import { Injectable } from '@nestjs/common';
import type { ChannelInput, DeliveryAttempt } from '@spillway/contracts';
import {
  Database,
  fromStoredJson,
  Problem,
  toStoredJson,
  toStoredText,
  type Rows,
  type Transaction,
} from '../../platform';
import { ConfigCipher } from './config-cipher';

export interface StoredChannel {
  id: string;
  version: number;
  /** With its secrets. */
  config: ChannelInput;
  disabled: boolean;
  /** Its receiver has asked for a pause that is not over. */
  pausedUntil: Date | null;
  lastAttempt: DeliveryAttempt | null;
  /** When it was last edited or took a message. What failed before that is worth sending again. */
  promisingAtMs: number;
  /** It was deleted, or is another's former address, and remains only to close its incidents. */
  retired: boolean;
}

/** What one attempt says of the channel. */
export interface AttemptReport {
  attempt: DeliveryAttempt;
  isGone: boolean;
  pausedUntil: Date | null;
}

const IN_USE = { name: { not: null } };

@Injectable()
export class ChannelsStore {
  constructor(
    private readonly database: Database,
    private readonly cipher: ConfigCipher,
  ) {}

  /** There are at most MAX_CHANNELS. */
  async all(tx: Transaction = this.database.prisma): Promise<StoredChannel[]> {
    return (await tx.alertChannel.findMany({ where: IN_USE })).map((row) => this.decode(row));
  }

  async withRetired(tx: Transaction = this.database.prisma): Promise<StoredChannel[]> {
    return (await tx.alertChannel.findMany()).map((row) => this.decode(row));
  }

  async find(id: string, tx: Transaction = this.database.prisma): Promise<StoredChannel | null> {
    const row = await tx.alertChannel.findFirst({ where: { id: toStoredText(id), ...IN_USE } });
    return row && this.decode(row);
  }

  async create(tx: Transaction, config: ChannelInput): Promise<StoredChannel> {
    const data = { name: config.name, config: this.cipher.toStored(config) };
    return this.decode(await tx.alertChannel.create({ data }));
  }

  async update(tx: Transaction, id: string, config: ChannelInput): Promise<StoredChannel> {
    const data = {
      name: config.name,
      config: this.cipher.toStored(config),
      version: { increment: 1 },
      disabled: false,
      pausedUntil: null,
      promisingAt: new Date(),
    };
    return this.decode(await tx.alertChannel.update({ where: { id }, data }));
  }

  /** Makes a retired channel of receivers that this one no longer mayAccess, and returns its id. */
  async splitOff(tx: Transaction, id: string, config: ChannelInput): Promise<string> {
    // An attempt under way, a pause and a 410 all concern those receivers.
    const inherited = await tx.alertChannel.findUniqueOrThrow({
      where: { id },
      select: { busyUntil: true, pausedUntil: true, disabled: true },
    });
    const data = { ...inherited, config: this.cipher.toStored(config), successorId: id };
    return (await tx.alertChannel.create({ data })).id;
  }

  async forgetLastAttempt(tx: Transaction, id: string): Promise<void> {
    await tx.$executeRaw`UPDATE alert_channels SET last_attempt = NULL WHERE id = ${id}`;
  }

  async retire(tx: Transaction, id: string): Promise<void> {
    await tx.alertChannel.update({ where: { id }, data: { name: null } });
  }

  /** Those with no incident left to close. A former address hands its log to its channel. */
  async deleteRetired(tx: Transaction): Promise<void> {
    const done = await tx.alertChannel.findMany({ where: { name: null, threads: { none: {} } } });
    for (const { id, successorId } of done) {
      await tx.$executeRaw`
        UPDATE alert_deliveries SET channel_id = heir.id FROM alert_channels heir
        WHERE channel_id = ${id} AND state <> 'pending' AND heir.id = ${successorId}`;
      await tx.alertChannel.delete({ where: { id } });
    }
  }

  /** An answer to settings that have since been edited says nothing of the channel. */
  async noteAttempt(
    tx: Transaction,
    { id, version }: StoredChannel,
    { attempt, isGone, pausedUntil }: AttemptReport,
  ): Promise<void> {
    const data = attempt.ok
      ? { disabled: false, pausedUntil: null, promisingAt: new Date() }
      : { disabled: isGone || undefined, pausedUntil: pausedUntil ?? undefined };
    await tx.alertChannel.updateMany({
      where: { id, version },
      data: { lastAttempt: toStoredJson(attempt), ...data },
    });
  }

  async liftPause(tx: Transaction, id: string): Promise<void> {
    await tx.alertChannel.updateMany({ where: { id }, data: { pausedUntil: null } });
  }

  /** One replica sends to a channel at a time, which keeps its messages in order. */
  async claim(id: string, now: Date, until: Date): Promise<StoredChannel | undefined> {
    const [row] = await this.database.prisma.alertChannel.updateManyAndReturn({
      where: { id, OR: [{ busyUntil: null }, { busyUntil: { lte: now } }] },
      data: { busyUntil: until },
    });
    return row && this.decode(row);
  }

  /** Does nothing if the claim ran out and another replica has the channel. */
  async release(id: string, claimedUntil: Date, restUntil: Date | null): Promise<void> {
    await this.database.prisma.alertChannel.updateMany({
      where: { id, busyUntil: claimedUntil },
      data: { busyUntil: restUntil },
    });
  }

  private decode(row: Rows.AlertChannel): StoredChannel {
    const config = this.cipher.fromStored(row.config);
    if (!config) {
      throw new Problem(
        503,
        'Another replica has encrypted the channels with a SPILLWAY_SECRET_KEY that this one lacks',
      );
    }
    return {
      id: row.id,
      version: row.version,
      config,
      disabled: row.disabled,
      pausedUntil: row.pausedUntil && row.pausedUntil > new Date() ? row.pausedUntil : null,
      lastAttempt: fromStoredJson(row.lastAttempt),
      promisingAtMs: row.promisingAt?.getTime() ?? 0,
      retired: row.name === null,
    };
  }
}
