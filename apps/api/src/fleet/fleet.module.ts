import { Module } from '@nestjs/common';
import { UsageModule } from '../usage';
import { CheckController } from './check/check.controller';
import { CheckReporter } from './check/check-reporter';
import { CheckService } from './check/check.service';
import { ServerLeases } from './check/server-leases';
import { Subscriptions } from './connections/subscriptions';
import { Gateway } from './connections/gateway';
import { Greeter } from './connections/greeter';
import { SendScheduler } from './connections/send-scheduler';
import { FleetController } from './fleet.controller';
import { InstancesService } from './instances/instances.service';
import { RolloutService } from './instances/rollout.service';
import { FleetRoster } from './instances/roster';
import { RosterStore } from './instances/roster.store';
import { AccountsService } from './ledger/accounts.service';
import { Ledger } from './ledger/ledger';
import { JournalStore } from './ledger/memory/journal.store';
import { OwnershipStore } from './ledger/ownership.store';
import { RedisSafety } from './ledger/redis/redis-safety';

@Module({
  imports: [UsageModule],
  controllers: [CheckController, FleetController],
  providers: [
    AccountsService,
    Subscriptions,
    CheckReporter,
    CheckService,
    FleetRoster,
    Gateway,
    Greeter,
    InstancesService,
    JournalStore,
    Ledger,
    OwnershipStore,
    RedisSafety,
    RolloutService,
    RosterStore,
    ServerLeases,
    SendScheduler,
  ],
  exports: [FleetRoster],
})
export class FleetModule {}
