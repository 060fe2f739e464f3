export { SchedulingFleet, type ScheduledCall } from './scheduling-fleet';
export { longestCommonWait, tenantShareError } from './shares';
