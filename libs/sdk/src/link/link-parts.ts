import type { PolicySet } from '@spillway/engine';
import type { LeaseHolder } from '@spillway/lease';
import type { Clock } from '../clock';
import type { Settings } from '../settings';
import type { Reporter } from '../usage/reporter';
import type { FirstSync } from './first-sync';

/** What the link needs of the limiter. */
export interface LinkParts {
  readonly settings: Settings;
  readonly clock: Clock;
  readonly policies: PolicySet;
  readonly holder: LeaseHolder;
  readonly reporter: Reporter;
  readonly firstSync: FirstSync;
}
