import type { InstanceSummary } from '@spillway/contracts';

/** What the fleet knows of one instance. Plain JSON. */
export interface MemberRecord {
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
  /** `lost`: its link ended without `close()`, so it may be running on, in an outage. */
  status: 'connected' | 'lost' | 'closed';
  leftAtMs: number | null;
  appliedVersion: number | null;
  /** Since when something that it was sent has gone unconfirmed. */
  behindSinceMs: number | null;
}

export interface Member extends Readonly<MemberRecord> {
  /** Those it declares, and their parents. */
  readonly policies: string[];
  readonly lostAtMs: number | null;
}

export function summaryOf({
  id,
  service,
  host,
  pid,
  appliedVersion,
}: Readonly<MemberRecord>): InstanceSummary {
  return { id, service, host, pid, appliedVersion };
}
