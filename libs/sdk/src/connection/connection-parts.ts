import type { Engine, PolicySet } from '@spillway/engine';
import type { LeaseHolder } from '@spillway/lease';
import type { SlotHolder } from '@spillway/lease/slots';
import type { Clock } from '../clock';
import type { Settings } from '../settings';
import type { Reporter } from '../usage/reporter';
import type { FirstSync } from './first-sync';

/** What the connection needs of the limiter. */
export interface ConnectionParts {
  readonly settings: Settings;
  readonly clock: Clock;
  readonly policies: PolicySet;
  readonly engine: Pick<Engine, 'followPause' | 'replacePauses'>;
  readonly holder: LeaseHolder;
  readonly slots: SlotHolder;
  readonly reporter: Reporter;
  readonly firstSync: FirstSync;
}
