export { FleetModule } from './fleet.module';
export type { Member } from './instances/member';
export { FleetRoster } from './instances/roster';
export { EntriesService } from './ledger/entries.service';
export { keyHashOf } from './ledger/quotas/quota-entries';
