import type { Received } from './receivers';

export type ListenerType = 'webhook' | 'pagerduty' | 'alertmanager';

/** What a receiver makes of the messages that it accepts, going by its own documentation. */
export class Listener {
  /** How it answers, and how it last did. */
  status = 200;
  lastStatus = 200;
  /** Its open incidents, each as "name/severity". */
  private readonly incidents = new Map<string, string>();
  /** For a webhook: the keys that it heard start and has not heard end. */
  readonly keys = new Set<string>();
  /** Keys that were left over when an incident was closed as recovered. */
  readonly keysNeverEnded: string[] = [];

  constructor(readonly type: ListenerType) {}

  get open() {
    return [...this.incidents.values()];
  }

  answer({ json }: Received) {
    if (this.status === 200) this[this.type](json);
    return (this.lastStatus = this.status);
  }

  private webhook({ type, data }: any) {
    if (type === 'alert.test') return;
    for (const { key } of data.resolvedAlerts) this.keys.delete(key);
    for (const { key } of data.alerts) this.keys.add(key);
    this.set(data.group, type !== 'alert.resolved' && `${data.rule.name}/${data.rule.severity}`);
    if (type !== 'alert.resolved') return;
    if (data.recovered && data.resolved <= 10) this.keysNeverEnded.push(...this.keys);
    this.keys.clear();
  }

  private pagerduty({ dedup_key, event_action, payload }: any) {
    if (dedup_key.startsWith('spillway/test/')) return;
    const name = /\] (.*?):/.exec(payload?.summary)?.[1];
    this.set(dedup_key, event_action === 'trigger' && `${name}/${payload.severity}`);
  }

  /** Unlike the real one it lets nothing lapse, so every alert must be ended. */
  private alertmanager(alerts: any[]) {
    for (const { labels, endsAt } of alerts.filter(({ labels }) => labels.kind)) {
      const isFiring = Date.parse(endsAt) > Date.now();
      this.set(JSON.stringify(labels), isFiring && `${labels.alertname}/${labels.severity}`);
    }
  }

  private set(id: string, heading: string | false) {
    if (heading) this.incidents.set(id, heading);
    else this.incidents.delete(id);
  }
}
