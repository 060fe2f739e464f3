export type { ReportingInstance } from './intake/pack-report';
export { UsageIntake } from './intake/usage-intake';
export { LiveStream } from './live/live-stream';
export { roundTripPercentileOf } from './queries/figures';
export { SharedReads, UsageMeasures, type Measured, type MeasureQuery } from './queries/measures';
export { UsageSourcesService, type LinkCounts } from './queries/sources.service';
export { LostReporters, type LostReporter } from './statements/lost-reporters';
export { DiagnosisService } from './tuning/diagnosis.service';
export { UsageModule } from './usage.module';
