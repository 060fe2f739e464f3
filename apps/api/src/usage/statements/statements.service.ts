import { Injectable } from '@nestjs/common';
import {
  plural,
  type Statement,
  type StatementGap,
  type StatementItem,
  type StatementQuery,
} from '@spillway/contracts';
import { assertMayUsePolicy, mayUsePolicy } from '../../access';
import { Problem } from '../../platform';
import type { CatalogState } from '../../policies';
import { toIso } from '../queries/time-range';
import type { Viewer } from '../visible-policies';
import { Backfill } from './backfill';
import { addDays, dayAt, firstDayKept } from './calendar';
import type { Coverage } from './coverage.store';
import { LostReporters } from './lost-reporters';
import { assertOnePeriod, billingCycleOf, periodOf, type StatementPeriod } from './period';
import { StatementWriter } from './statement-writer';
import { StatementsStore, UNNAMED, type KeyTotals } from './statements.store';

const TOO_MANY_KEYS = 'there were more keys than are kept';

/** A statement whose items have yet to be read. */
export interface OpenStatement extends Omit<Statement, 'items' | 'nextCursor'> {
  items(after?: { policy: string; key: string }): AsyncGenerator<StatementItem[]>;
}

@Injectable()
export class StatementsService {
  constructor(
    private readonly store: StatementsStore,
    private readonly writer: StatementWriter,
    private readonly backfill: Backfill,
    private readonly lostReporters: LostReporters,
  ) {}

  /** It has every call that any replica has acknowledged. */
  async open(viewer: Viewer, query: StatementQuery): Promise<OpenStatement> {
    assertOnePeriod(query);
    const { catalog } = viewer;
    const { customer } = query;
    const anchor = customer && catalog.customers.get(customer)?.billingAnchor;
    const zoneOf = (policy: string): string => catalog.get(policy)?.policy.timeZone ?? 'UTC';
    // Of every policy, so that a month means the same whichever of them are asked for.
    const zones = catalog.perCustomer().map(({ policy }) => zoneOf(policy.name));
    const cycle = anchor ? billingCycleOf(anchor, zones) : undefined;
    const periodIn = (policy: string): StatementPeriod =>
      periodOf(query, policy, zoneOf(policy), cycle);
    const covered = await this.backfill.catchUp(query.policy ? [query.policy] : undefined);
    const days = ['', ...covered.keys()]
      .map(periodIn)
      .flatMap((period) => [period.firstDay, period.lastDay])
      .sort();
    const [firstDay, lastDay] = [days[0]!, days.at(-1)!];
    // No zone is more than a day from UTC.
    await this.writer.catchUp(Date.parse(addDays(lastDay, 2)) / 1000);
    const stated = await this.store.policies(addDays(firstDay, -1), addDays(lastDay, 1));
    const periods = policiesOf(viewer, query.policy, stated, covered).map(periodIn);

    const missing: StatementGap[] = [];
    for (const period of periods) {
      missing.push(...daysMissing(period, covered.get(period.policy)));
      missing.push(...(await this.lostReporters.gapsIn(period)));
      missing.push(...(await this.unnamedIn(period, customer !== undefined)));
    }
    return {
      periods: periods.map(({ policy, timeZone, from, to }) => ({
        policy,
        timeZone,
        from: toIso(from),
        to: toIso(to),
      })),
      complete: missing.length === 0,
      missing,
      items: (after) => this.itemsOf(catalog, periods, customer, after),
    };
  }

  private async unnamedIn(
    { policy, rows }: StatementPeriod,
    isOfOneKey: boolean,
  ): Promise<StatementGap[]> {
    const unnamed = await this.store.totalsOf(rows, UNNAMED);
    if (!unnamed) return [];
    const erased = await this.store.erasedCalls(rows);
    const isAllErased = erased === unnamed.admitted + unnamed.rejected;
    if (!isOfOneKey) return [callsMissing(policy, unnamed, causeInWords(erased, isAllErased))];
    // Erasing takes nothing from other keys, and leaves no trace of which key it was.
    if (isAllErased) return [];
    return [{ policy, kind: 'unnamed', message: `Some calls may be missing: ${TOO_MANY_KEYS}.` }];
  }

  private async *itemsOf(
    catalog: CatalogState,
    periods: StatementPeriod[],
    customer: string | undefined,
    after = { policy: '', key: UNNAMED },
  ): AsyncGenerator<StatementItem[]> {
    for (const period of periods) {
      const { policy } = period;
      const itemOf = ({ key, ...counts }: KeyTotals): StatementItem => ({
        policy,
        key,
        name: catalog.customers.get(key)?.name ?? null,
        ...counts,
      });
      if (customer === undefined && policy >= after.policy) {
        const afterKey = policy === after.policy ? after.key : UNNAMED;
        for await (const totals of this.store.totals(period.rows, afterKey))
          yield totals.map(itemOf);
      } else if (customer !== undefined && policy > after.policy) {
        const totals = await this.store.totalsOf(period.rows, customer);
        if (totals) yield [itemOf(totals)];
      }
    }
  }
}

/** Those that are per-customer now, and those that were then: a deleted policy is still billed. */
function policiesOf(
  { catalog, actor }: Viewer,
  named: string | undefined,
  stated: string[],
  covered: Map<string, Coverage>,
): string[] {
  const names = new Set([...catalog.perCustomer().map(({ policy }) => policy.name), ...stated]);
  if (named === undefined) return [...names].filter((name) => mayUsePolicy(actor, name)).sort();
  assertMayUsePolicy(actor, named);
  if (names.has(named) || covered.has(named)) return [named];
  catalog.require(named);
  throw Problem.invalidField('policy', 'has no statements: set "perCustomer" on it first');
}

function daysMissing(period: StatementPeriod, coverage: Coverage | undefined): StatementGap[] {
  const { policy, timeZone, firstDay } = period;
  const { from = null, pausedAt = null } = coverage ?? {};
  const dayOf = (second: number): string => dayAt(second * 1000, timeZone);
  const messages = [
    firstDay < firstDayKept() && `Days before ${firstDayKept()} are no longer kept.`,
    from !== null &&
      period.from < from &&
      `Calls before ${dayOf(from)} may be missing: they were no longer kept when the policy became per-customer.`,
    pausedAt !== null &&
      period.to > pausedAt &&
      `Calls from ${dayOf(pausedAt)} on are missing: the policy is no longer per-customer.`,
  ];
  return messages.flatMap((message) => (message ? { policy, kind: 'not-kept', message } : []));
}

function causeInWords(erasedCalls: number | null, isAllErased: boolean): string {
  if (isAllErased) return 'their keys were erased';
  return erasedCalls ? `some keys were erased, and ${TOO_MANY_KEYS}` : TOO_MANY_KEYS;
}

function callsMissing(policy: string, { key, ...counts }: KeyTotals, cause: string): StatementGap {
  const calls = plural(counts.admitted + counts.rejected, 'call is', 'calls are');
  return {
    policy,
    kind: 'unnamed',
    message: `${calls} counted under no key: ${cause}.`,
    counts,
  };
}
