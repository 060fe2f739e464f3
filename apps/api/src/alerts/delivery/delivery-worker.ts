import { Injectable } from '@nestjs/common';
import type { Delivery } from '@spillway/contracts';
import { Counter, Registry } from 'prom-client';
import {
  Database,
  environmentLabelOf,
  Jobs,
  Lifecycle,
  Logger,
  PublicUrl,
  Settings,
  type Job,
} from '../../platform';
import { LiveStream } from '../../usage';
import { ChannelsStore, type StoredChannel } from '../channels/channels.store';
import { send, SENDERS } from '../channels/senders';
import { SEND_TIMEOUT_MS, type SendResult } from '../channels/senders/sender';
import { alertsNamedIn, standaloneNotice, type AlertNotice } from '../notices/notice';
import { SilencesStore } from '../silences/silences.store';
import { progressAfter } from './back-off';
import { OutboxStore, type DueDelivery } from './outbox.store';

const POLL_EVERY_MS = 1000;
/** A replica that dies in mid-attempt holds up its channel for this long. */
const CLAIM_MS = 2 * SEND_TIMEOUT_MS;

const CHANNEL_IS_OFF: SendResult = {
  result: 'failed',
  detail: 'Not sent: the channel is off since its receiver answered 410 Gone',
};

/** Sends what is in the outbox, at least once. Channels go side by side, so a dead one delays no other. */
@Injectable()
export class DeliveryWorker {
  private readonly job: Job;
  private readonly draining = new Map<string, Promise<void>>();
  private readonly attempts: Counter<'type' | 'result'>;
  private readonly environment: string | undefined;

  constructor(
    private readonly database: Database,
    private readonly outbox: OutboxStore,
    private readonly channels: ChannelsStore,
    private readonly silences: SilencesStore,
    private readonly publicUrl: PublicUrl,
    private readonly live: LiveStream,
    private readonly logger: Logger,
    jobs: Jobs,
    private readonly lifecycle: Lifecycle,
    registry: Registry,
    settings: Settings,
  ) {
    this.environment = environmentLabelOf(settings);
    this.job = jobs.every('alert-deliveries', POLL_EVERY_MS, () => this.poll());
    // A receiver may already have taken a message, so cutting its attempt short would send it twice.
    lifecycle.onShutdown('outgoing', () => this.idle());
    this.attempts = new Counter({
      name: 'spillway_alert_delivery_attempts_total',
      help: 'Attempts to send a message to an alert channel.',
      labelNames: ['type', 'result'],
      registers: [registry],
    });
  }

  wake(): void {
    void this.job.runNow();
  }

  async idle(): Promise<void> {
    await Promise.all(this.draining.values());
  }

  async sendTest(channel: StoredChannel): Promise<Delivery> {
    const now = new Date();
    const notice = standaloneNotice(
      { event: 'test', group: `test/${channel.id}`, url: this.publicUrl.to('/alerts/') },
      now,
    );
    const id = await this.outbox.addTest(channel.id, notice);
    const { result } = await this.attempt(
      { ...channel, disabled: false },
      { id, notice, earlierAttempts: 0, createdAtMs: now.getTime() },
    );
    if (result === 'delivered') await this.outbox.makeDue(this.database.prisma, channel.id, now);
    return (await this.outbox.find(id))!;
  }

  private async poll(): Promise<void> {
    for (const channelId of await this.outbox.channelsWithDue(new Date())) {
      if (this.draining.has(channelId)) continue;
      const drained = this.drain(channelId)
        .catch((err: unknown) =>
          this.logger.warn({ err, channelId }, 'Could not work through the outbox'),
        )
        .finally(() => this.draining.delete(channelId));
      this.draining.set(channelId, drained);
    }
  }

  private async drain(channelId: string): Promise<void> {
    while (!this.lifecycle.stopping) {
      const claimedUntil = new Date(Date.now() + CLAIM_MS);
      const channel = await this.channels.claim(channelId, new Date(), claimedUntil);
      if (!channel) return;
      const due = channel.pausedUntil ? null : await this.nextToSend(channelId);
      if (due) await this.attempt(channel, due);
      const restMs = due && SENDERS[channel.config.type].paceMs;
      await this.channels.release(
        channelId,
        claimedUntil,
        restMs ? new Date(Date.now() + restMs) : null,
      );
      if (!due || restMs) return;
    }
  }

  /** A silence may have begun since a message was written. */
  private async nextToSend(channelId: string): Promise<DueDelivery | null> {
    for (;;) {
      const due = await this.outbox.nextDue(channelId, new Date());
      if (!due || !(await this.namesSilenced(due.notice))) return due;
      await this.outbox.withdraw(this.database.prisma, { id: due.id });
    }
  }

  private async namesSilenced(notice: AlertNotice): Promise<boolean> {
    const silences = await this.silences.inForce(new Date());
    const { rule, policy } = notice;
    return alertsNamedIn(notice).some(({ key }) => silences.cover({ rule: rule!, policy, key }));
  }

  private async attempt(channel: StoredChannel, due: DueDelivery): Promise<SendResult> {
    const startedAt = new Date();
    const notice = { ...due.notice, environment: this.environment };
    const outcome = channel.disabled
      ? CHANNEL_IS_OFF
      : await send(channel.config, {
          ...due,
          notice,
          signal: AbortSignal.timeout(SEND_TIMEOUT_MS),
        });
    const { result, detail, deferred, refused, pauseMs } = outcome;
    const ok = result === 'delivered';
    const attempt = {
      at: startedAt.toISOString(),
      ok,
      detail,
      tookMs: Date.now() - startedAt.getTime(),
      deferred,
      refused,
    };
    const pausedUntil = pauseMs ? new Date(Date.now() + pauseMs) : null;
    await this.database.transaction(async (tx) => {
      await this.channels.noteAttempt(tx, channel, {
        attempt,
        isGone: result === 'gone',
        pausedUntil,
      });
      await this.outbox.noteAttempt(
        tx,
        due.id,
        attempt,
        progressAfter(outcome, due, Date.now(), Math.random()),
      );
    });
    this.attempts.inc({ type: channel.config.type, result: ok ? 'delivered' : 'failed' });
    if (!ok)
      this.logger.warn({ channel: channel.config.name, detail }, 'An alert did not get through');
    this.live.announce('alerts');
    return outcome;
  }
}
