import { Injectable } from '@nestjs/common';
import {
  durationMs,
  policyDifferences,
  type Declaration,
  type FleetHealth,
  type Instance,
  type InstancesQuery,
  type Page,
  type PageQuery,
  type Policy,
} from '@spillway/contracts';
import { pageOf } from '../../platform';
import { PolicyCatalog, PolicyHooks } from '../../policies';
import { UsageSourcesService } from '../../usage';
import { Ledger } from '../ledger/ledger';
import { linkStatsOf } from './connection-stats';
import { problemsOf, summaryOf, type FleetInstance } from './fleet-instance';
import { FleetRoster } from './roster';

const BEHIND_AFTER_MS = 5000;
const HEALTH_WINDOW_MS = 15 * 60_000;
const MAX_SERVICES_NAMED = 5;
const MAX_CURSOR_CHARACTERS = 2000;

/** Who is connected, what their code declares, and how their connections are doing. */
@Injectable()
export class InstancesService {
  constructor(
    private readonly roster: FleetRoster,
    private readonly catalog: PolicyCatalog,
    private readonly sources: UsageSourcesService,
    private readonly ledger: Ledger,
    hooks: PolicyHooks,
  ) {
    hooks.veto((before, after) => this.veto(before, after));
  }

  async list(query: InstancesQuery): Promise<Page<Instance>> {
    const { service, policy, tokenId, status, window } = query;
    const instances = (await this.roster.instances()).filter(
      (instance) =>
        (status === 'all' || instance.status === status) &&
        (service === undefined || instance.service === service) &&
        (tokenId === undefined || instance.tokenId === tokenId) &&
        (policy === undefined || instance.policies.includes(policy)),
    );
    const page = pageInOrder(instances, query, ({ service, host, id }) => [service, host, id]);
    const ids = page.items.map(({ id }) => id);
    const counts = ids.length > 0 ? await this.sources.linkCounts(durationMs(window), ids) : [];
    const countsOf = groupBy(counts, ({ instanceId }) => instanceId);
    const differing = new Map<string, Set<string>>();
    const items: Instance[] = [];
    for (const instance of page.items) {
      const differs =
        differing.get(instance.declaration) ?? (await this.differingPolicies(instance));
      differing.set(instance.declaration, differs);
      const own = countsOf.get(instance.id) ?? [];
      const byPolicy = groupBy(own, (row) => row.policy);
      const declared = new Set(instance.declared);
      items.push({
        ...summaryOf(instance),
        sdkVersion: instance.sdkVersion,
        status: instance.status,
        problems: problemsOf(instance),
        tokenName: instance.tokenName,
        replica: instance.replica,
        connectedAt: new Date(instance.connectedAtMs).toISOString(),
        lostAt: toTime(instance.lostAtMs),
        behindSince: toTime(instance.behindSinceMs),
        stats: linkStatsOf(own),
        policies: instance.policies.map((name) => ({
          name,
          declared: declared.has(name),
          differs: differs.has(name),
          stats: linkStatsOf(byPolicy.get(name)),
        })),
      });
    }
    return { ...page, items };
  }

  async health(): Promise<FleetHealth> {
    const instances = await this.roster.instances();
    const connected = instances.filter(({ status }) => status === 'connected');
    const byReplica = groupBy(connected, ({ replica }) => replica);
    const overdueMs = Date.now() - BEHIND_AFTER_MS;
    const counts = await this.sources.linkCounts(HEALTH_WINDOW_MS);
    const listed = new Set(instances.map(({ id }) => id));
    return {
      version: this.catalog.state.version,
      connected: connected.length,
      lost: instances.filter(({ status }) => status === 'lost').length,
      refused: instances.filter(({ status }) => status === 'refused').length,
      behind: connected.filter(({ behindSinceMs }) => (behindSinceMs ?? Infinity) < overdueMs)
        .length,
      services: [...groupBy(connected, ({ service }) => service)]
        .map(([name, { length }]) => ({ name, instances: length }))
        .sort((a, b) => (a.name < b.name ? -1 : 1)),
      replicas: this.roster.replicas.map(({ id, host }) => ({
        id,
        host,
        instances: byReplica.get(id)?.length ?? 0,
      })),
      ledger: {
        store: this.ledger.kind,
        problem: this.ledger.problem ?? null,
        warnings: this.ledger.warnings,
      },
      // An outage matters also if its instance has since closed. The share is of the fleet as it is.
      stats: {
        ...linkStatsOf(counts),
        inProcessShare: linkStatsOf(counts.filter(({ instanceId }) => listed.has(instanceId)))
          .inProcessShare,
      },
    };
  }

  async declarations(name: string, query: PageQuery): Promise<Page<Declaration>> {
    const server = (await this.catalog.fresh()).require(name).policy;
    const orderOf = ({ service, differences }: Declaration): unknown[] => [service, differences];
    const merged = new Map<string, Declaration>();
    for (const { service, instances, code } of await this.declarers(name)) {
      const declaration = { service, instances, differences: policyDifferences(code, server) };
      const id = JSON.stringify(orderOf(declaration));
      merged.set(id, { ...declaration, instances: instances + (merged.get(id)?.instances ?? 0) });
    }
    return pageInOrder([...merged.values()], query, orderOf);
  }

  private async veto(before: Policy, after: Policy | undefined): Promise<string | undefined> {
    const revealsKeys = before.secretKeys && after?.secretKeys === false;
    if (after && !revealsKeys) return undefined;
    const declarers = (await this.declarers(before.name)).filter(
      ({ code }) => !after || code.secretKeys,
    );
    if (declarers.length === 0) return undefined;
    const services = [...new Set(declarers.map(({ service }) => `"${service}"`))];
    const named = services.slice(0, MAX_SERVICES_NAMED).join(', ');
    const who = `Connected instances of ${named}${services.length > MAX_SERVICES_NAMED ? ' and others' : ''}`;
    return after
      ? `${who} declare "${before.name}" with secretKeys. Change their code first`
      : `${who} declare "${before.name}". Remove it from their code first, or set its mode to "off"`;
  }

  /** Connected instances that declare the policy, grouped by service and by their code. */
  private async declarers(
    name: string,
  ): Promise<{ service: string; instances: number; code: Policy }[]> {
    const instances = (await this.roster.instances()).filter(
      ({ status, declared }) => status === 'connected' && declared.includes(name),
    );
    const declarers = [];
    for (const group of groupBy(
      instances,
      ({ declaration, service }) => declaration + service,
    ).values()) {
      const code = (await this.roster.declarationOf(group[0]!)).find(
        (policy) => policy.name === name,
      );
      if (code) declarers.push({ service: group[0]!.service, instances: group.length, code });
    }
    return declarers;
  }

  private async differingPolicies(instance: FleetInstance): Promise<Set<string>> {
    const differing = (await this.roster.declarationOf(instance)).filter((code) => {
      const server = this.catalog.state.get(code.name)?.policy;
      return server && policyDifferences(code, server).length > 0;
    });
    return new Set(differing.map(({ name }) => name));
  }
}

/** The cursor is a place in the order, so a page holds while instances come and go. */
function pageInOrder<Item>(
  items: Item[],
  { limit, cursor = '' }: PageQuery,
  orderOf: (item: Item) => unknown[],
): Page<Item> {
  const after = Buffer.from(cursor, 'base64url').toString();
  const placed = items
    .map((item) => ({
      item,
      place: JSON.stringify(orderOf(item)).slice(0, MAX_CURSOR_CHARACTERS),
    }))
    .filter(({ place }) => place > after)
    .sort((a, b) => (a.place < b.place ? -1 : 1));
  const page = pageOf(placed, limit, ({ place }) => Buffer.from(place).toString('base64url'));
  return { ...page, items: page.items.map(({ item }) => item) };
}

function groupBy<Item>(items: Item[], groupOf: (item: Item) => string): Map<string, Item[]> {
  const groups = new Map<string, Item[]>();
  for (const item of items) {
    const group = groups.get(groupOf(item));
    if (group) group.push(item);
    else groups.set(groupOf(item), [item]);
  }
  return groups;
}

function toTime(epochMs: number | null): string | null {
  return epochMs === null ? null : new Date(epochMs).toISOString();
}
