export * from './balance';
export * from './check';
export * from './differences';
export * from './instances';
export * from './rollout';
export * from './envoy';
export * from './batch';
export * from './batch-limits';
