import type { RejectionReason } from '@spillway/contracts';
import type { WaitCause } from '../scheduling/wait-causes';
import type { Claim } from './claim';

/** What keeps a call from going ahead now. */
export interface Obstacle {
  readonly claim: Claim;
  /** Unset when the call may wait for it. */
  readonly refusal: RejectionReason | undefined;
  readonly readyAtUs: number;
  readonly cause: WaitCause;
}
