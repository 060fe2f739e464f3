import { Injectable } from '@nestjs/common';
import {
  ALERT_SEVERITIES,
  type Alert,
  type AlertGroup,
  type AlertHistoryQuery,
  type AlertQuery,
  type Page,
} from '@spillway/contracts';
import { assertMayUsePolicy, type Actor } from '../access';
import { PolicyCatalog } from '../policies';
import { AlertsStore } from './alerts.store';
import { customerNameOf, limitInForce } from './limit-in-force';
import { SilencesStore } from './silences/silences.store';
import { toAlert, type TrackedAlert } from './tracked-alert';

export const WORST_IN_GROUP = 3;
const MAX_GROUPS = 200;

const gravity = ({ firing, noData, severity }: AlertGroup): number =>
  (firing + noData > 0 ? ALERT_SEVERITIES.length : 0) + ALERT_SEVERITIES.indexOf(severity);

@Injectable()
export class AlertsService {
  constructor(
    private readonly store: AlertsStore,
    private readonly silences: SilencesStore,
    private readonly catalog: PolicyCatalog,
  ) {}

  async listOpen(query: AlertQuery, actor: Actor): Promise<Page<Alert>> {
    const page = await this.store.listOpen(this.checked(query, actor), actor.policies);
    return { ...page, items: page.items.map(await this.presenter()) };
  }

  async listHistory(query: AlertHistoryQuery, actor: Actor): Promise<Page<Alert>> {
    const page = await this.store.listHistory(this.checked(query, actor), actor.policies);
    const items = page.items.map((alert) =>
      toAlert(alert, {
        name: customerNameOf(this.catalog, alert),
        limit: null,
        silenced: !alert.audible,
      }),
    );
    return { ...page, items };
  }

  async groups(actor: Actor): Promise<Page<AlertGroup>> {
    const present = await this.presenter();
    const rows = await this.store.groups(WORST_IN_GROUP, MAX_GROUPS, actor.policies);
    const items = rows.map(({ worst, since, ...counts }) => {
      const alerts = worst.map(present);
      const { ruleId, ruleName, severity, policy } = alerts[0]!;
      return { ruleId, ruleName, severity, policy, ...counts, since: since.toISOString(), alerts };
    });
    return { items: items.sort((a, b) => gravity(b) - gravity(a)), nextCursor: null };
  }

  private async presenter(): Promise<(alert: TrackedAlert) => Alert> {
    const silences = await this.silences.inForce(new Date());
    return (alert) =>
      toAlert(alert, {
        name: customerNameOf(this.catalog, alert),
        limit: limitInForce(this.catalog, alert),
        silenced: silences.cover(alert),
      });
  }

  /** With its key as it is stored. */
  private checked<Query extends AlertHistoryQuery>(query: Query, actor: Actor): Query {
    const { policy, key } = query;
    if (policy) assertMayUsePolicy(actor, policy);
    const { state } = this.catalog;
    return policy && key && state.get(policy)
      ? { ...query, key: state.storedKey(policy, key) }
      : query;
  }
}
