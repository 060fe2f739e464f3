import type { Statement, StatementItem } from '@spillway/contracts';
import { z } from 'zod';
import { pageOf } from '../../platform';
import { writeCsv } from '../../policies';
import { fromCursor, toCursor } from '../cursor';
import type { OpenStatement } from './statements.service';

const COLUMNS = ['policy', 'key', 'name', 'admitted', 'admittedTokens', 'rejected'] as const;

const cursorSchema = z.tuple([z.string(), z.string()]);

/** What is missing comes first, in rows with no key. So the columns' sums are whole where they can be. */
export function asCsv(statement: OpenStatement): AsyncGenerator<string> {
  async function* rows(): AsyncGenerator<Partial<StatementItem>[]> {
    yield statement.missing.map(({ policy, message, counts }) => ({
      policy,
      name: message,
      ...counts,
    }));
    yield* statement.items();
  }
  return writeCsv(COLUMNS, rows());
}

/** One JSON object, written as its items are read. */
export async function* asJson({ items, ...head }: OpenStatement): AsyncGenerator<string> {
  yield `${JSON.stringify(head).slice(0, -1)},"items":[`;
  let separator = '';
  for await (const some of items()) {
    if (some.length === 0) continue;
    yield separator + JSON.stringify(some).slice(1, -1);
    separator = ',';
  }
  yield '],"nextCursor":null}';
}

export async function pageOfStatement(
  { items, ...head }: OpenStatement,
  limit: number,
  cursor: string | undefined,
): Promise<Statement> {
  const [policy, key] = cursor ? fromCursor(cursorSchema, cursor) : ['', ''];
  const found: StatementItem[] = [];
  for await (const some of items({ policy, key })) if (found.push(...some) > limit) break;
  return { ...head, ...pageOf(found, limit, (last) => toCursor([last.policy, last.key])) };
}
