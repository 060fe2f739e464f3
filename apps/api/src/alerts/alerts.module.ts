import { Module } from '@nestjs/common';
import { FleetModule } from '../fleet/fleet.module';
import { UsageModule } from '../usage/usage.module';
import { AlertSetup } from './alert-setup';
import { AlertsController } from './alerts.controller';
import { AlertsService } from './alerts.service';
import { AlertsStore } from './alerts.store';
import { ChannelsController } from './channels/channels.controller';
import { ChannelsService } from './channels/channels.service';
import { ChannelsStore } from './channels/channels.store';
import { ConfigCipher } from './channels/config-cipher';
import { KeyRotation } from './channels/key-rotation';
import { DeliveryWorker } from './delivery/delivery-worker';
import { DeliveriesController } from './delivery/deliveries.controller';
import { DeliveriesService } from './delivery/deliveries.service';
import { MessageKeysStore } from './delivery/message-keys.store';
import { OutboxStore } from './delivery/outbox.store';
import { Adviser } from './evaluation/adviser';
import { Evaluator } from './evaluation/evaluator';
import { Observer } from './evaluation/observer';
import { Notifier } from './notices/notifier';
import { ThreadsStore } from './notices/threads.store';
import { AnnouncementsStore } from './quotas/announcements.store';
import { QuotaAnnouncer } from './quotas/quota-announcer';
import { QuotaWatch } from './quotas/quota-watch';
import { RuleWriter } from './rules/rule-writer';
import { RulesSection } from './rules/rules-section';
import { RulesController } from './rules/rules.controller';
import { RulesService } from './rules/rules.service';
import { RulesStore } from './rules/rules.store';
import { SecretKeys } from './secret-keys';
import { SilencesController } from './silences/silences.controller';
import { SilencesService } from './silences/silences.service';
import { SilencesStore } from './silences/silences.store';
import { AlertCleanup } from './alert-cleanup';

/** Evaluator drives Observer → Round → planMessages (threads against alerts) → Notifier; then the outbox → DeliveryWorker. */
@Module({
  imports: [UsageModule, FleetModule],
  controllers: [
    AlertsController,
    RulesController,
    SilencesController,
    ChannelsController,
    DeliveriesController,
  ],
  providers: [
    AlertSetup,
    AlertsService,
    AlertsStore,
    AlertCleanup,
    SecretKeys,
    RulesService,
    RulesSection,
    RuleWriter,
    RulesStore,
    SilencesService,
    SilencesStore,
    ChannelsService,
    ChannelsStore,
    ConfigCipher,
    KeyRotation,
    Evaluator,
    Observer,
    Adviser,
    Notifier,
    QuotaAnnouncer,
    QuotaWatch,
    AnnouncementsStore,
    ThreadsStore,
    DeliveriesService,
    DeliveryWorker,
    OutboxStore,
    MessageKeysStore,
  ],
})
export class AlertsModule {}
