export * from './http/public';
export {
  contextOf,
  RateLimitDecision,
  InjectLimiter,
  RateLimit,
  SkipRateLimit,
} from './nest/decorators';
export { RateLimitException } from './nest/exception';
export { LIMITER, RateLimitGuard, type RateLimitOptions } from './nest/guard';
export { SpillwayModule, type SpillwayAsyncOptions, type SpillwayOptions } from './nest/module';
