import { Body, Controller, Delete, Get, HttpCode, Param, Post, Query } from '@nestjs/common';
import { ApiBody, ApiResponse } from '@nestjs/swagger';
import {
  applyQuerySchema,
  changeDiffSchema,
  configExportQuerySchema,
  configExportSchema,
  managedItemSchema,
  managedQuerySchema,
  MAX_CONFIG_BYTES,
  pageSchema,
  type ApplyQuery,
  type ChangeDiff,
  type ConfigExport,
  type ConfigExportQuery,
  type ManagedItem,
  type ManagedQuery,
  type Page,
} from '@spillway/contracts';
import { z } from 'zod';
import { Allow, CurrentActor, type Actor } from '../../access';
import { BodyLimit, Documented } from '../../platform';
import { Requester, type ChangeRequest } from '../changes/change-request';
import { ConfigService } from './config.service';
import { ManagedItems } from './managed-items';

/** An export leaves defaults out, so it has the shape of a file as written, not as parsed. */
const AS_WRITTEN = z.toJSONSchema(configExportSchema, { io: 'input', target: 'openapi-3.0' });

@Controller('config')
export class ConfigController {
  constructor(
    private readonly config: ConfigService,
    private readonly managed: ManagedItems,
  ) {}

  @Get()
  @Allow('viewer', { checksPolicies: true })
  @Documented('Export policies, overrides and alert rules as a config file', undefined, 200)
  @ApiResponse({ status: 200, schema: AS_WRITTEN as object })
  export(
    @Query({ schema: configExportQuerySchema }) query: ConfigExportQuery,
    @CurrentActor() actor: Actor,
  ): Promise<ConfigExport> {
    return this.config.export(query.overrides, actor);
  }

  /** Editors fetch it with no token, and it holds nothing of this installation. */
  @Get('schema')
  @Allow('anyone')
  @Documented('Get the JSON Schema of a config file', z.looseObject({}))
  schema(): object {
    return this.config.jsonSchema();
  }

  @Get('managed')
  @Allow('viewer', { checksPolicies: true })
  @Documented(
    'List what config files manage, and how it has drifted',
    pageSchema(managedItemSchema),
  )
  listManaged(
    @Query({ schema: managedQuerySchema }) query: ManagedQuery,
    @CurrentActor() actor: Actor,
  ): Promise<Page<ManagedItem>> {
    return this.managed.list(query, actor);
  }

  @Delete('managed/:id')
  @HttpCode(204)
  @Allow('operator', { checksPolicies: true })
  @Documented('Stop marking a policy or alert rule as managed by a file')
  release(@Param('id') id: string, @Requester() requester: ChangeRequest): Promise<void> {
    return this.managed.release(id, requester);
  }

  @Post('apply')
  @Allow('operator', { checksPolicies: true })
  @BodyLimit(MAX_CONFIG_BYTES)
  @ApiBody({ description: 'A config file: see /config/schema', schema: { type: 'object' } })
  @Documented('Apply a config file, all or nothing', changeDiffSchema)
  apply(
    @Body() file: unknown,
    @Query({ schema: applyQuerySchema }) query: ApplyQuery,
    @Requester() requester: ChangeRequest,
  ): Promise<ChangeDiff> {
    return this.config.apply(file, { ...requester, ...query });
  }
}
