import { Global, Module } from '@nestjs/common';
import { ChangeLogStore } from './catalog/change-log.store';
import { CheckpointStore } from './catalog/checkpoint.store';
import { PolicyCatalog } from './catalog/policy-catalog';
import { ChangeCommitter } from './changes/change-committer';
import { ChangeRules } from './changes/change-rules';
import { ChangeWriter } from './changes/change-writer';
import { ConfigController } from './config/config.controller';
import { ConfigService } from './config/config.service';
import { ManagedItems } from './config/managed-items';
import { ManagedStore } from './config/managed.store';
import { CsvController } from './csv/csv.controller';
import { CsvService } from './csv/csv.service';
import { CustomersController } from './customers/customers.controller';
import { CustomersService } from './customers/customers.service';
import { FindingCustomersController } from './customers/finding.controller';
import { PlansController } from './customers/plans.controller';
import { PlansService } from './customers/plans.service';
import { PoliciesController } from './definitions/policies.controller';
import { PoliciesService } from './definitions/policies.service';
import { PolicyDeclarations } from './definitions/policy-declarations';
import { CallerPlans } from './effects/caller-plans';
import { Effects } from './effects/effects';
import { HistoryPruner } from './history/history-pruner';
import { HistoryController } from './history/history.controller';
import { HistoryService } from './history/history.service';
import { HistoryStore } from './history/history.store';
import { KeyEraser } from './keys/key-eraser';
import { KeysController } from './keys/keys.controller';
import { KeysService } from './keys/keys.service';
import { ExpirySweeper } from './overrides/expiry-sweeper';
import { OverridesController } from './overrides/overrides.controller';
import { OverridesService } from './overrides/overrides.service';
import { PolicyHooks } from './policy-hooks';
import { KeyHasher } from './secrets/key-hasher';
import { ParentKeySweeper } from './secrets/parent-key-sweeper';
import { PlainHistoryStore } from './secrets/plain-history.store';

@Global()
@Module({
  controllers: [
    PoliciesController,
    OverridesController,
    CsvController,
    KeysController,
    CustomersController,
    FindingCustomersController,
    PlansController,
    ConfigController,
    HistoryController,
  ],
  providers: [
    CallerPlans,
    ChangeCommitter,
    ChangeLogStore,
    ChangeRules,
    ChangeWriter,
    CheckpointStore,
    ConfigService,
    CsvService,
    CustomersService,
    Effects,
    ExpirySweeper,
    HistoryPruner,
    HistoryService,
    HistoryStore,
    KeyEraser,
    KeyHasher,
    KeysService,
    ManagedItems,
    ManagedStore,
    OverridesService,
    ParentKeySweeper,
    PlainHistoryStore,
    PlansService,
    PoliciesService,
    PolicyCatalog,
    PolicyDeclarations,
    PolicyHooks,
  ],
  exports: [CallerPlans, PolicyCatalog, PolicyDeclarations, PolicyHooks],
})
export class PoliciesModule {}
