export * from './envoy';
export * from './faults';
export * from './fields';
export * from './override';
export * from './override-index';
export * from './policy';
export * from './rates';
export * from './resolver';
