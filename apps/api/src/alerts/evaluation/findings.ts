import type { CatalogState } from '../../policies';
import type { Reading, AlertTarget } from '../tracked-alert';

/** A firing alert stays until its value falls under this share of the threshold. */
export const CLEARS_UNDER = 0.8;

/** A subject that is at its rule's threshold, or near it. */
export interface Observation extends AlertTarget, Reading {
  breached: boolean;
}

/** What one look at the data found for one rule. */
export interface RuleFindings {
  /** The worst first. */
  observations: Observation[];
  /** More subjects are at the threshold than a rule tracks. */
  truncated: boolean;
  /** Something reports on at least part of what the rule watches. */
  hasData: boolean;
  noDataPolicies: string[];
  /** Open alerts, by subject, that a lost instance may know more of. */
  withoutReports?: ReadonlySet<string>;
}

/** What is known of the fleet, read once for all the rules of a pass. */
export interface FleetFacts {
  catalog: CatalogState;
  /** Policies that a connected instance uses. */
  connected: ReadonlySet<string>;
  /** Those, and the policies that had calls a moment ago. */
  reporting: ReadonlySet<string>;
  /** By policy: when it last lost an instance that has not come back. */
  lostAtMs: ReadonlyMap<string, number>;
  connectedIds: ReadonlySet<string>;
}
