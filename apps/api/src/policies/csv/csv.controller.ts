import { Body, Controller, Get, Headers, Param, Post, Query, StreamableFile } from '@nestjs/common';
import { ApiProduces } from '@nestjs/swagger';
import {
  customerFilterSchema,
  customersDiffSchema,
  importQuerySchema,
  MAX_IMPORT_BYTES,
  overrideFilterSchema,
  overridesDiffSchema,
  type CustomerFilter,
  type CustomersDiff,
  type CustomerView,
  type ImportQuery,
  type OverrideFilter,
  type OverridesDiff,
} from '@spillway/contracts';
import type { Readable } from 'node:stream';
import { z } from 'zod';
import { Allow } from '../../access';
import { Documented, Upload } from '../../platform';
import { PolicyCatalog } from '../catalog/policy-catalog';
import { Requester, type ChangeRequest } from '../changes/change-request';
import { CsvService } from './csv.service';

const asDownload = (rows: Readable, name: string): StreamableFile =>
  new StreamableFile(rows, {
    type: 'text/csv; charset=utf-8',
    disposition: `attachment; filename="${name}.csv"`,
  });

@Controller()
export class CsvController {
  constructor(
    private readonly csv: CsvService,
    private readonly catalog: PolicyCatalog,
  ) {}

  @Get('policies/:name/overrides/export')
  @Allow('viewer')
  @ApiProduces('text/csv')
  @Documented('Export overrides as CSV', z.string())
  async export(
    @Param('name') name: string,
    @Query({ schema: overrideFilterSchema }) filter: OverrideFilter,
  ): Promise<StreamableFile> {
    return asDownload(await this.csv.export(name, filter), `${name}-overrides`);
  }

  @Post('policies/:name/overrides/import')
  @Allow('operator')
  @Upload('text/csv', MAX_IMPORT_BYTES)
  @Documented('Import overrides from CSV, all or nothing', overridesDiffSchema)
  import(
    @Param('name') name: string,
    @Body() file: Buffer | undefined,
    @Query({ schema: importQuerySchema }) query: ImportQuery,
    @Requester() requester: ChangeRequest,
  ): Promise<OverridesDiff> {
    return this.csv.import(name, file ?? Buffer.alloc(0), { ...requester, ...query });
  }

  @Get('customers/export')
  @Allow(['viewer', 'billing'])
  @ApiProduces('text/csv')
  @Documented('Export customers as CSV', z.string())
  async exportCustomers(
    @Query({ schema: customerFilterSchema }) filter: CustomerFilter,
    @Headers('accept') accept = '',
  ): Promise<StreamableFile | CustomerView> {
    // Whoever asks for JSON has put an id in this path, and does not want every customer.
    const named =
      /json/.test(accept) &&
      !/csv/.test(accept) &&
      (await this.catalog.fresh()).customers.get('export');
    if (named) return named;
    return asDownload(await this.csv.exportCustomers(filter), 'customers');
  }

  @Post('customers/import')
  @Allow('billing')
  @Upload('text/csv', MAX_IMPORT_BYTES)
  @Documented('Import customers from CSV, all or nothing', customersDiffSchema)
  importCustomers(
    @Body() file: Buffer | undefined,
    @Query({ schema: importQuerySchema }) query: ImportQuery,
    @Requester() requester: ChangeRequest,
  ): Promise<CustomersDiff> {
    return this.csv.importCustomers(file ?? Buffer.alloc(0), { ...requester, ...query });
  }
}
