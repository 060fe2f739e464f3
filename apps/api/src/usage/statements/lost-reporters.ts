import { Injectable } from '@nestjs/common';
import { plural, type StatementGap } from '@spillway/contracts';
import { Database, type Transaction } from '../../platform';
import { PolicyCatalog } from '../../policies';
import type { StatementPeriod } from './period';

/** An instance or a server that went without a last report. */
export interface LostReporter {
  readonly id: string;
  readonly seenAt: Date;
  /** The policies that an instance declared. Null for a server, whose `/check` serves all. */
  readonly declared: string[] | null;
}

/** How many calls such a process took with it cannot be known, so a statement says that it happened. */
@Injectable()
export class LostReporters {
  constructor(
    private readonly database: Database,
    private readonly catalog: PolicyCatalog,
  ) {}

  async add(tx: Transaction, reporters: LostReporter[]): Promise<void> {
    const { state } = this.catalog;
    const billed = new Set(state.perCustomer().map(({ policy }) => policy.name));
    const data = reporters.flatMap(({ id, seenAt, declared }) =>
      (declared ? state.withParents(declared) : [...billed])
        .filter((policy) => billed.has(policy))
        .map((policy) => ({ reporterId: id, policy, seenAt })),
    );
    await tx.statementLostReporter.createMany({ data, skipDuplicates: true });
  }

  /** One that comes back reports what it kept. */
  async remove(ids: string[]): Promise<void> {
    await this.table.deleteMany({ where: { reporterId: { in: ids } } });
  }

  async deleteBefore(day: string): Promise<void> {
    await this.table.deleteMany({ where: { seenAt: { lt: new Date(day) } } });
  }

  async gapsIn({ policy, from, to }: StatementPeriod): Promise<StatementGap[]> {
    const { _count: count, _max: latest } = await this.table.aggregate({
      where: { policy, seenAt: { gte: new Date(from * 1000), lt: new Date(to * 1000) } },
      _count: true,
      _max: { seenAt: true },
    });
    if (!latest.seenAt) return [];
    const who = plural(count, 'instance or server', 'instances or servers');
    const when = `${latest.seenAt.toISOString().slice(0, 16).replace('T', ' ')} UTC`;
    const message = `Some calls may be missing: ${who} stopped without a last report, most recently at about ${when}. That usually loses about a second of its calls.`;
    return [{ policy, kind: 'unreported', message }];
  }

  private get table(): Transaction['statementLostReporter'] {
    return this.database.prisma.statementLostReporter;
  }
}
