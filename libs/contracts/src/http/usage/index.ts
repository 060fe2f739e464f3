export * from './causes';
export * from './figures';
export * from './keys';
export * from './live';
export * from './range';
export * from './series';
export * from './tuning';
