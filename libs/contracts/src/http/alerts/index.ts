export * from './alert';
export * from './channel';
export * from './delivery';
export * from './faults';
export * from './rule';
export * from './silence';
export * from './wording';
