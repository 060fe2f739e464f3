export { createRemoteLimiter } from './limiter';
export type * from '../types/decision';
export type * from '../types/remote';
export type { ChargeOptions, ReserveOptions, TakeOptions, TakeRequest } from '../types/limiter';
export type { PolicyDeclaration } from '../types/policy';
