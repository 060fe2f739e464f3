import {
  Logger,
  Module,
  type CanActivate,
  type DynamicModule,
  type FactoryProvider,
  type ModuleMetadata,
  type OnApplicationBootstrap,
  type OnApplicationShutdown,
  type OnModuleInit,
} from '@nestjs/common';
import { APP_GUARD, ApplicationConfig, HttpAdapterHost, ModulesContainer } from '@nestjs/core';
import { createLimiter } from '../../limiter';
import type { LimiterOptions } from '../../types/limiter';
import type { AnyLimiter } from '../../types/remote';
import { watchHandshakes } from './connections';
import { ProblemFilter } from './exception';
import { LIMITER, LimitGuard, type RateLimitOptions } from './guard';
import { checkFieldResolvers, prepareProviders } from './providers';

/** A limiter's options, or a `limiter` that the caller made and will close. */
export type SpillwayOptions = (LimiterOptions | { limiter: AnyLimiter }) & {
  /** A limit on every route, query, mutation, subscription and gateway message. */
  rateLimit?: RateLimitOptions | undefined;
};

export type SpillwayAsyncOptions = Pick<ModuleMetadata, 'imports'> &
  Pick<FactoryProvider<SpillwayOptions>, 'inject' | 'useFactory'>;

const OPTIONS = Symbol('spillway.options');

/** Makes the limiter, and closes it with the app. */
class LimiterOwner implements OnModuleInit, OnApplicationShutdown {
  readonly limiter: AnyLimiter;

  constructor(private readonly options: SpillwayOptions) {
    const nestLogger = new Logger(SpillwayModule.name);
    const logger = {
      info: (message: string) => nestLogger.log(message),
      warn: (message: string) => nestLogger.warn(message),
      error: (message: string) => nestLogger.error(message),
    };
    const { rateLimit, ...rest } = options;
    this.limiter = 'limiter' in rest ? rest.limiter : createLimiter({ logger, ...rest });
  }

  /** So that the first requests meet the operators' limits, and are not taken for an outage. */
  onModuleInit(): Promise<void> {
    return this.limiter.ready();
  }

  /** The last hook: by now the HTTP server has closed, so the last report is complete. */
  async onApplicationShutdown(): Promise<void> {
    if (!('limiter' in this.options)) await this.limiter.close();
  }
}

/** Extends the limits to resolvers and gateways. */
class BeyondRoutes implements OnApplicationBootstrap {
  constructor(
    private readonly modules: ModulesContainer,
    private readonly host: HttpAdapterHost,
  ) {
    prepareProviders(modules);
  }

  onApplicationBootstrap(): void {
    checkFieldResolvers(this.modules);
    const { httpAdapter } = this.host;
    if (httpAdapter) watchHandshakes(httpAdapter.getHttpServer(), httpAdapter.getInstance());
  }
}

@Module({})
export class SpillwayModule {
  static forRoot(options: SpillwayOptions): DynamicModule {
    return SpillwayModule.forRootAsync({ useFactory: () => options });
  }

  static forRootAsync({ imports = [], ...factory }: SpillwayAsyncOptions): DynamicModule {
    return {
      module: SpillwayModule,
      global: true,
      imports,
      providers: [
        { provide: OPTIONS, ...factory },
        {
          provide: LimiterOwner,
          inject: [OPTIONS],
          useFactory: (options: SpillwayOptions) => new LimiterOwner(options),
        },
        {
          provide: LIMITER,
          inject: [LimiterOwner],
          useFactory: (owner: LimiterOwner) => owner.limiter,
        },
        {
          provide: APP_GUARD,
          inject: [LIMITER, OPTIONS],
          useFactory: (limiter: AnyLimiter, { rateLimit }: SpillwayOptions): CanActivate =>
            rateLimit ? new LimitGuard(limiter, rateLimit, 'app') : { canActivate: () => true },
        },
        {
          // The last filter to be added wins, and this is earlier than any APP_FILTER of the user's.
          provide: ProblemFilter,
          inject: [ApplicationConfig],
          useFactory: (config: ApplicationConfig) => config.addGlobalFilter(new ProblemFilter()),
        },
        {
          provide: BeyondRoutes,
          inject: [ModulesContainer, HttpAdapterHost],
          useFactory: (modules: ModulesContainer, host: HttpAdapterHost) =>
            new BeyondRoutes(modules, host),
        },
      ],
      exports: [LIMITER],
    };
  }
}
