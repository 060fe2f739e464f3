import type { InstanceStatus, InstanceSummary, Unapplied } from '@spillway/contracts';

/** What the fleet knows of one instance. Plain JSON. */
export interface InstanceRecord {
  readonly id: string;
  readonly service: string;
  readonly host: string;
  readonly pid: number;
  readonly sdkVersion: string;
  /** Release 0.1.0 stored none. */
  readonly tokenId?: string;
  readonly tokenName: string;
  readonly replica: string;
  /** The names of the policies that its code declares, and a digest of how it does. */
  readonly declared: string[];
  readonly declaration: string;
  readonly connectedAtMs: number;
  /** `lost`: its connection ended with no goodbye. Like a `refused` one, it may be running on, in an outage. */
  status: 'connected' | 'lost' | 'refused' | 'closed';
  refusal?: string;
  /** Declared policies that the server could not read, and the server's that the instance could not. */
  notCreated?: Unapplied[];
  unapplied?: Unapplied[];
  leftAtMs: number | null;
  appliedVersion: number | null;
  /** Since when something that it was sent has gone unconfirmed. */
  behindSinceMs: number | null;
}

export interface FleetInstance extends Readonly<InstanceRecord> {
  readonly status: InstanceStatus;
  /** Those it declares, and their parents. */
  readonly policies: string[];
  readonly lostAtMs: number | null;
}

export function problemsOf({ refusal, notCreated = [], unapplied = [] }: FleetInstance): string[] {
  if (refusal !== undefined) return [refusal];
  return [
    ...notCreated.map(({ policy, reason }) => `"${policy}" was not created: ${reason}`),
    ...unapplied.map(({ policy, reason }) => `"${policy}" is not applied whole: ${reason}`),
  ];
}

export function summaryOf({
  id,
  service,
  host,
  pid,
  appliedVersion,
}: Readonly<InstanceRecord>): InstanceSummary {
  return { id, service, host, pid, appliedVersion };
}
