import { Injectable } from '@nestjs/common';
import type { AlertCondition, AlertRuleStatus } from '@spillway/contracts';
import {
  Database,
  fromStoredJson,
  toStoredJson,
  toStoredText,
  type Rows,
  type Transaction,
} from '../../platform';
import type { RuleHeading } from '../notices/thread';

export type EvaluatedStatus = Omit<AlertRuleStatus, 'evaluatedAt'>;

export interface RuleFields {
  condition: AlertCondition;
  channelIds: string[];
}

export interface StoredRule extends RuleFields {
  id: string;
  version: number;
  round: number;
  status: EvaluatedStatus | null;
  evaluatedAt: Date | null;
}

export function headingOf({ id, condition: { name, kind, severity } }: StoredRule): RuleHeading {
  return { id, name, kind, severity };
}

const toStoredRule = ({ name, condition, status, ...row }: Rows.AlertRule): StoredRule => ({
  ...row,
  condition: fromStoredJson(condition),
  status: status as EvaluatedStatus | null,
});

const toColumns = ({ condition, channelIds }: RuleFields) =>
  ({ name: condition.name, condition: toStoredJson(condition), channelIds }) as const;

@Injectable()
export class RulesStore {
  constructor(private readonly database: Database) {}

  /** By name. There are at most MAX_ALERT_RULES. */
  async all(tx: Transaction = this.database.prisma): Promise<StoredRule[]> {
    return (await tx.alertRule.findMany({ orderBy: { name: 'asc' } })).map(toStoredRule);
  }

  async find(tx: Transaction, by: { id: string } | { name: string }): Promise<StoredRule | null> {
    const where = 'id' in by ? { id: toStoredText(by.id) } : by;
    const row = await tx.alertRule.findUnique({ where });
    return row && toStoredRule(row);
  }

  count(tx: Transaction): Promise<number> {
    return tx.alertRule.count();
  }

  async create(tx: Transaction, fields: RuleFields): Promise<StoredRule> {
    return toStoredRule(await tx.alertRule.create({ data: toColumns(fields) }));
  }

  async update(tx: Transaction, id: string, fields: RuleFields): Promise<StoredRule> {
    const data = { ...toColumns(fields), version: { increment: 1 }, evaluatedAt: null };
    return toStoredRule(await tx.alertRule.update({ where: { id }, data }));
  }

  async delete(tx: Transaction, id: string): Promise<void> {
    await tx.alertRule.delete({ where: { id } });
  }

  /** Waits for any evaluation that is committing, and voids those still under way. */
  async interruptEvaluation(tx: Transaction, id?: string): Promise<void> {
    await tx.alertRule.updateMany({ where: { id }, data: { round: { increment: 1 } } });
  }

  /** False if the rule's alerts have changed since it was read, and then nothing may be written. */
  async beginRound(
    tx: Transaction,
    rule: StoredRule,
    status: EvaluatedStatus,
    now: Date,
  ): Promise<boolean> {
    const { count } = await tx.alertRule.updateMany({
      where: { id: rule.id, round: rule.round },
      data: { round: rule.round + 1, status, evaluatedAt: now },
    });
    return count > 0;
  }

  /** For rules in which an evaluation changed nothing. Rows that others hold are passed over. */
  async markEvaluated(rules: StoredRule[], now: Date): Promise<void> {
    if (rules.length === 0) return;
    await this.database.query(
      `UPDATE alert_rules SET evaluated_at = $3 WHERE id IN (
         SELECT id FROM alert_rules WHERE (id, round) IN (SELECT * FROM unnest($1::text[], $2::int[]))
         FOR UPDATE SKIP LOCKED)`,
      [rules.map(({ id }) => id), rules.map(({ round }) => round), now],
    );
  }
}
