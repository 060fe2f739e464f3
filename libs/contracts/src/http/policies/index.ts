export * from './audit';
export * from './change';
export * from './config';
export * from './effects';
export * from './import';
export * from './keys';
export * from './overrides';
export * from './policies';
