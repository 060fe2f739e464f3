export * from './databases';
export * from './test-api';
export * from './redis-user';
