import { Module, type DynamicModule } from '@nestjs/common';
import { Registry } from 'prom-client';
import { Broadcast } from './broadcast';
import { Database } from './database/database';
import { EmbeddedUpkeep } from './database/upkeep';
import { DirectRoutes } from './http/direct-routes';
import { Identity } from './identity';
import { Jobs } from './jobs';
import { Lifecycle } from './lifecycle';
import { Locks } from './locks';
import { Logger } from './logger';
import { PublicUrl } from './public-url';
import { SharedRedis } from './redis';
import { Settings } from './settings';

/** What is opened before the application starts, and closed after it has stopped. */
export interface Resources {
  settings: Settings;
  logger: Logger;
  database: Database;
  identity: Identity;
  redis: SharedRedis;
}

@Module({})
export class PlatformModule {
  static on(resources: Resources): DynamicModule {
    const providers = [
      { provide: Settings, useFactory: () => resources.settings },
      { provide: Logger, useFactory: () => resources.logger },
      { provide: Database, useFactory: () => resources.database },
      { provide: Identity, useFactory: () => resources.identity },
      { provide: SharedRedis, useFactory: () => resources.redis },
      { provide: Registry, useFactory: () => new Registry() },
      Broadcast,
      DirectRoutes,
      EmbeddedUpkeep,
      Jobs,
      Lifecycle,
      Locks,
      PublicUrl,
    ];
    return { module: PlatformModule, global: true, providers, exports: providers };
  }
}
