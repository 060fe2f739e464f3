import { Module } from '@nestjs/common';
import { UsageModule } from '../usage';
import { BatchController } from './check/batch.controller';
import { BatchService } from './check/batch.service';
import { CheckController } from './check/check.controller';
import { AdjustmentOutbox } from './check/adjustment-outbox';
import { CheckService } from './check/check.service';
import { Idempotency } from './check/idempotency';
import { ReceiptSigner } from './check/receipt-signer';
import { ReceiptsService } from './check/receipts.service';
import { HostedInstances } from './check/hosted-instances';
import { OfflineCalls } from './check/offline-calls';
import { Settlements } from './check/settlements';
import { Subscriptions } from './connections/subscriptions';
import { Gateway } from './connections/gateway';
import { HelloHandler } from './connections/hello-handler';
import { SendScheduler } from './connections/send-scheduler';
import { EnvoyController } from './envoy/envoy.controller';
import { EnvoyService } from './envoy/envoy.service';
import { GrpcServer } from './envoy/grpc-server';
import { FleetController } from './fleet.controller';
import { InstancesService } from './instances/instances.service';
import { RolloutService } from './instances/rollout.service';
import { FleetRoster } from './instances/roster';
import { RosterStore } from './instances/roster.store';
import { CustomerLimitsController } from './ledger/customer-limits.controller';
import { EntriesService } from './ledger/entries.service';
import { FullPolicies } from './ledger/full-policies';
import { Ledger } from './ledger/ledger';
import { LedgerJournalStore } from './ledger/memory/journal.store';
import { OwnershipStore } from './ledger/ownership.store';
import { QuotaGuard } from './ledger/quotas/quota-guard';
import { QuotaRows } from './ledger/quotas/quota-rows.store';
import { RedisSafety } from './ledger/redis/redis-safety';
import { StoreOpener } from './ledger/store-opener';
import { PauseController } from './pauses/pause.controller';
import { PausesService } from './pauses/pauses';
import { PausesStore } from './pauses/pauses.store';
import { ServerSlots } from './slots/server-slots';
import { SlotLedger } from './slots/slot-ledger';

@Module({
  imports: [UsageModule],
  controllers: [
    BatchController,
    CheckController,
    CustomerLimitsController,
    EnvoyController,
    FleetController,
    PauseController,
  ],
  providers: [
    Subscriptions,
    AdjustmentOutbox,
    CheckService,
    BatchService,
    Idempotency,
    ReceiptSigner,
    ReceiptsService,
    Settlements,
    EntriesService,
    EnvoyService,
    FleetRoster,
    FullPolicies,
    Gateway,
    HelloHandler,
    GrpcServer,
    InstancesService,
    LedgerJournalStore,
    Ledger,
    OwnershipStore,
    PausesService,
    PausesStore,
    QuotaGuard,
    QuotaRows,
    RedisSafety,
    RolloutService,
    RosterStore,
    HostedInstances,
    OfflineCalls,
    ServerSlots,
    SlotLedger,
    StoreOpener,
    SendScheduler,
  ],
  exports: [EntriesService, FleetRoster],
})
export class FleetModule {}
