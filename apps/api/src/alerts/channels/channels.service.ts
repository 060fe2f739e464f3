import { Injectable } from '@nestjs/common';
import {
  CHANNEL_SECRETS,
  MAX_CHANNELS,
  type Channel,
  type ChannelInput,
  type ChannelPatch,
  type Delivery,
  type Page,
  type PageQuery,
} from '@spillway/contracts';
import type { Actor } from '../../access';
import { AuditLog } from '../../audit';
import { Problem, type Transaction } from '../../platform';
import { assertUnchanged, type ChangeRequest } from '../../policies';
import { AlertSetup } from '../alert-setup';
import { DeliveryWorker } from '../delivery/delivery-worker';
import { OutboxStore } from '../delivery/outbox.store';
import { ThreadsStore } from '../notices/threads.store';
import { pageByName } from '../page-by-name';
import { RulesStore } from '../rules/rules.store';
import { completeConfig, patchConfig, withoutSecrets } from './channel-config';
import { ChannelsStore, type StoredChannel } from './channels.store';
import { receiverChangeOf } from './receivers';

/** Shows that a secret is set or was replaced, and never what it is. */
function auditedFields(channel: StoredChannel, earlier: StoredChannel | null): object {
  const { name, type, target, settings } = withoutSecrets(channel);
  const now: Record<string, unknown> = channel.config;
  const was: Record<string, unknown> = earlier?.config ?? now;
  const secrets = CHANNEL_SECRETS.filter((secret) => secret in now).map((secret) => [
    secret,
    now[secret] === was[secret] ? '(hidden)' : '(hidden, new)',
  ]);
  return { name, type, target, ...settings, ...Object.fromEntries(secrets) };
}

@Injectable()
export class ChannelsService {
  constructor(
    private readonly setup: AlertSetup,
    private readonly store: ChannelsStore,
    private readonly rules: RulesStore,
    private readonly threads: ThreadsStore,
    private readonly outbox: OutboxStore,
    private readonly deliveryWorker: DeliveryWorker,
    private readonly audit: AuditLog,
  ) {}

  async list(query: PageQuery): Promise<Page<Channel>> {
    return pageByName((await this.store.all()).map(await this.presenter()), query);
  }

  async get(id: string): Promise<Channel> {
    return (await this.presenter())(await this.require(id));
  }

  async create(input: ChannelInput, actor: Actor): Promise<Channel> {
    const config = completeConfig(input);
    return this.setup.change(async (tx) => {
      await this.checkRoom(tx, config.name);
      const created = await this.store.create(tx, config);
      await this.record(tx, actor, 'create', null, created);
      return withoutSecrets(created);
    });
  }

  update(id: string, patch: ChannelPatch, by: ChangeRequest): Promise<Channel> {
    return this.setup.change(async (tx) => {
      const before = await this.require(id, tx);
      assertUnchanged('The channel', withoutSecrets(before), by);
      const config = patchConfig(before.config, patch);
      await this.checkRoom(tx, config.name, id);
      await this.rules.interruptEvaluation(tx);
      await this.followReceivers(tx, before, config);
      const after = await this.store.update(tx, id, config);
      await this.outbox.makeDue(tx, id, new Date());
      await this.record(tx, by.actor, 'update', before, after);
      return (await this.presenter(tx))(after);
    });
  }

  delete(id: string, actor: Actor): Promise<void> {
    return this.setup.change(async (tx) => {
      const before = await this.require(id, tx);
      const users = (await this.rules.all(tx)).filter((rule) => rule.channelIds.includes(id));
      if (users.length > 0) {
        const names = users.map(({ condition }) => `"${condition.name}"`).join(', ');
        throw Problem.conflict(`Take this channel off the rules that use it first: ${names}`);
      }
      await this.rules.interruptEvaluation(tx);
      await this.store.retire(tx, id);
      await this.store.deleteRetired(tx);
      await this.record(tx, actor, 'delete', before, null);
    });
  }

  async test(id: string): Promise<Delivery> {
    return this.deliveryWorker.sendTest(await this.require(id));
  }

  /** Threads say what receivers know, so they stay with those and not with the channel. */
  private async followReceivers(
    tx: Transaction,
    { id, config: before }: StoredChannel,
    after: ChannelInput,
  ): Promise<void> {
    const { left, someStay, someJoin } = receiverChangeOf(before, after);
    if (!left && !someJoin) return;
    await this.store.forgetLastAttempt(tx, id);
    await this.outbox.withdrawOfThreads(tx, id);
    const threads = (await this.threads.all(tx)).filter(({ channelId }) => channelId === id);
    const formerId = left && threads.length > 0 && (await this.store.splitOff(tx, id, left));
    for (const thread of threads) {
      if (formerId) await this.threads.save(tx, { ...thread, channelId: formerId });
      if (!someStay) await this.threads.delete(tx, thread);
      else if (someJoin && thread.told.isOpen)
        await this.threads.save(tx, { ...thread, message: null });
    }
  }

  private async presenter(tx?: Transaction): Promise<(channel: StoredChannel) => Channel> {
    const retrying = await this.outbox.countRetrying(tx);
    return (channel) => withoutSecrets(channel, retrying.get(channel.id));
  }

  private async require(id: string, tx?: Transaction): Promise<StoredChannel> {
    const channel = await this.store.find(id, tx);
    if (!channel) throw Problem.notFound('There is no channel with this id');
    return channel;
  }

  private async checkRoom(tx: Transaction, name: string, ownId?: string): Promise<void> {
    const others = (await this.store.all(tx)).filter(({ id }) => id !== ownId);
    if (others.length >= MAX_CHANNELS) {
      throw Problem.conflict(`There may be at most ${MAX_CHANNELS} channels`);
    }
    if (others.some(({ config }) => config.name === name)) {
      throw Problem.conflict(`There is already a channel named "${name}"`, [
        { field: 'name', message: 'is taken by another channel' },
      ]);
    }
  }

  private async record(
    tx: Transaction,
    actor: Actor,
    verb: string,
    before: StoredChannel | null,
    after: StoredChannel | null,
  ): Promise<void> {
    await this.audit.record(tx, {
      actor,
      action: `channel.${verb}`,
      subject: (after ?? before)!.config.name,
      before: before && auditedFields(before, null),
      after: after && auditedFields(after, before),
      adminOnly: true,
    });
  }
}
