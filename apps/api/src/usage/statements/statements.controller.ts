import { Controller, Get, Query, Res, StreamableFile } from '@nestjs/common';
import { ApiProduces } from '@nestjs/swagger';
import {
  MAX_PAGE_SIZE,
  statementQuerySchema,
  statementSchema,
  type Statement,
  type StatementQuery,
} from '@spillway/contracts';
import type { FastifyReply } from 'fastify';
import { Readable } from 'node:stream';
import { Allow, CurrentActor, type Actor } from '../../access';
import { Documented, Problem } from '../../platform';
import { PolicyCatalog } from '../../policies';
import { asCsv, asJson, pageOfStatement } from './statement-formats';
import { StatementsService } from './statements.service';

@Controller('statements')
export class StatementsController {
  constructor(
    private readonly catalog: PolicyCatalog,
    private readonly statements: StatementsService,
  ) {}

  @Get()
  @Allow(['viewer', 'billing'], { checksPolicies: true })
  @ApiProduces('application/json', 'text/csv')
  @Documented('Exact totals for each key of the per-customer policies', statementSchema)
  async read(
    @Query({ schema: statementQuerySchema }) query: StatementQuery,
    @CurrentActor() actor: Actor,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<Statement | StreamableFile> {
    const { format, limit, cursor, month, from } = query;
    const isPaged = limit !== undefined || Boolean(cursor);
    if (isPaged && format === 'csv')
      throw Problem.invalidField(
        'format',
        'must be "json" for pages: a CSV statement is always whole',
      );
    const statement = await this.statements.open(
      { catalog: await this.catalog.fresh(), actor },
      query,
    );
    void reply.header('spillway-statement-complete', String(statement.complete));
    if (isPaged) return pageOfStatement(statement, limit ?? MAX_PAGE_SIZE, cursor);
    const stream = (parts: AsyncIterable<string>): Readable =>
      Readable.from(parts, { objectMode: false });
    if (format === 'json')
      return new StreamableFile(stream(asJson(statement)), {
        type: 'application/json; charset=utf-8',
      });
    return new StreamableFile(stream(asCsv(statement)), {
      type: 'text/csv; charset=utf-8',
      disposition: `attachment; filename="${['statement', month ?? from].filter(Boolean).join('-')}.csv"`,
    });
  }
}
