export { FleetModule } from './fleet.module';
export type { FleetInstance } from './instances/fleet-instance';
export { FleetRoster } from './instances/roster';
export { EntriesService } from './ledger/entries.service';
export { keyHashOf } from './ledger/quotas/quota-entries';
