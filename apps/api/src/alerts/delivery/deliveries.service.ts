import { Injectable } from '@nestjs/common';
import type { Delivery, DeliveryQuery, Page } from '@spillway/contracts';
import { Problem } from '../../platform';
import { AlertSetup } from '../alert-setup';
import { ChannelsStore } from '../channels/channels.store';
import { RulesStore } from '../rules/rules.store';
import { DeliveryWorker } from './delivery-worker';
import { OutboxStore } from './outbox.store';

@Injectable()
export class DeliveriesService {
  constructor(
    private readonly setup: AlertSetup,
    private readonly outbox: OutboxStore,
    private readonly rules: RulesStore,
    private readonly channels: ChannelsStore,
    private readonly deliveryWorker: DeliveryWorker,
  ) {}

  list(query: DeliveryQuery): Promise<Page<Delivery>> {
    return this.outbox.list(query);
  }

  async retry(id: string): Promise<Delivery> {
    const delivery = await this.outbox.find(id);
    if (!delivery) throw Problem.notFound('There is no delivery with this id');
    const { ruleId, channelId, state } = delivery;
    if (ruleId === null) throw Problem.conflict('A test is not retried; send another');
    if (state === 'delivered') throw Problem.conflict('This message has been delivered');
    const now = new Date();
    await this.setup.change(async (tx) => {
      await this.rules.interruptEvaluation(tx, ruleId);
      await this.channels.liftPause(tx, channelId);
      if (!(await this.outbox.requeue(tx, id, now)))
        throw Problem.conflict('A newer message about the same alerts has taken its place');
    });
    this.deliveryWorker.wake();
    return { ...delivery, state: 'pending', nextAttemptAt: now.toISOString() };
  }
}
