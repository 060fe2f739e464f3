import { Module } from '@nestjs/common';
import { AccessModule } from '../access/access.module';
import { CustomerUsageController } from './customers/customer-usage.controller';
import { CustomerUsageService } from './customers/customer-usage.service';
import { PlanTrials } from './customers/plan-trials';
import { IntakeMetrics } from './intake/intake-metrics';
import { KeptKeys } from './intake/kept-keys';
import { PolicyUnits } from './intake/policy-units';
import { UsageIntake } from './intake/usage-intake';
import { LiveAudit } from './live/live-audit';
import { LiveStream } from './live/live-stream';
import { LiveUsage } from './live/live-usage';
import { LiveController } from './live/live.controller';
import { CallsSince } from './queries/calls-since';
import { FleetUsageController } from './queries/fleet-usage.controller';
import { KeyRanking } from './queries/key-ranking';
import { KeySearchService } from './queries/key-search.service';
import { UsageKeysService } from './queries/keys.service';
import { LastNamedPlans } from './queries/last-named-plans';
import { UsageMeasures } from './queries/measures';
import { PolicyUsageController } from './queries/policy-usage.controller';
import { SeriesService } from './queries/series.service';
import { UsageSourcesService } from './queries/sources.service';
import { TimeRanges } from './queries/time-ranges';
import { UsageReader } from './queries/usage-reader';
import { Backfill } from './statements/backfill';
import { CoverageStore } from './statements/coverage.store';
import { LostReporters } from './statements/lost-reporters';
import { StatementJournalStore } from './statements/statement-journal.store';
import { StatementWriter } from './statements/statement-writer';
import { StatementsController } from './statements/statements.controller';
import { StatementsService } from './statements/statements.service';
import { StatementsStore } from './statements/statements.store';
import { Archiver } from './storage/archiver';
import { History } from './storage/history';
import { HistoryRowsStore } from './storage/history-rows.store';
import { HistoryWriter } from './storage/history-writer';
import { UsageJournalStore } from './storage/journal.store';
import { KeyRemoval } from './storage/key-removal';
import { PagesStore } from './storage/pages.store';
import { Retention } from './storage/retention';
import { RetentionStore } from './storage/retention.store';
import { Rollup } from './storage/rollup';
import { StorageMetrics } from './storage/storage-metrics';
import { DemandReader } from './tuning/demand-reader';
import { DiagnosisService } from './tuning/diagnosis.service';
import { ReplayLimits } from './tuning/replay-limits';
import { SubjectFinder } from './tuning/subjects';
import { TuningController } from './tuning/tuning.controller';
import { WhatIfService } from './tuning/what-if.service';
import { UsageSettings } from './usage-settings';

@Module({
  imports: [AccessModule],
  controllers: [
    CustomerUsageController,
    FleetUsageController,
    LiveController,
    PolicyUsageController,
    StatementsController,
    TuningController,
  ],
  providers: [
    Archiver,
    Backfill,
    CallsSince,
    CoverageStore,
    LostReporters,
    CustomerUsageService,
    DemandReader,
    DiagnosisService,
    History,
    HistoryRowsStore,
    HistoryWriter,
    IntakeMetrics,
    UsageJournalStore,
    KeptKeys,
    KeyRanking,
    KeyRemoval,
    KeySearchService,
    UsageKeysService,
    LastNamedPlans,
    LiveAudit,
    LiveStream,
    LiveUsage,
    PagesStore,
    PlanTrials,
    PolicyUnits,
    ReplayLimits,
    Retention,
    RetentionStore,
    Rollup,
    SeriesService,
    StatementJournalStore,
    StatementsService,
    StatementsStore,
    StatementWriter,
    StorageMetrics,
    SubjectFinder,
    TimeRanges,
    UsageIntake,
    UsageMeasures,
    UsageReader,
    UsageSettings,
    UsageSourcesService,
    WhatIfService,
  ],
  exports: [
    DiagnosisService,
    LiveStream,
    LostReporters,
    UsageIntake,
    UsageMeasures,
    UsageSourcesService,
  ],
})
export class UsageModule {}
