import { Injectable } from '@nestjs/common';
import { SYSTEM_ACTOR } from '../../access';
import { Jobs, visitAll } from '../../platform';
import type { PolicyState } from '../catalog/catalog-state';
import { layersOf, remainingOf } from '../catalog/override-stack';
import { PolicyCatalog } from '../catalog/policy-catalog';
import { unstamped } from '../catalog/stored-override';
import { ChangeWriter } from '../changes/change-writer';
import { PolicyDraft } from '../changes/draft';

const SWEEP_MS = 5000;

/** Deletes overrides that have ended. Limiters and lookups do not wait for it: they go by `expiresAt`. */
@Injectable()
export class ExpirySweeper {
  /** The earliest end in each set of overrides, so that an unchanged set is not read again. */
  private readonly firstEndMs = new WeakMap<object, number>();

  constructor(
    private readonly catalog: PolicyCatalog,
    private readonly writer: ChangeWriter,
    jobs: Jobs,
  ) {
    jobs.everyOnOneReplica('expiry', SWEEP_MS, () => this.sweep());
  }

  private async sweep(): Promise<void> {
    for (const current of this.catalog.state.all()) {
      if (!this.mayHaveEnded(current) || (await this.removeEnded(current)).isEmpty) continue;
      await this.writer.write({ actor: SYSTEM_ACTOR }, async (state) => {
        const latest = state.get(current.policy.name);
        return { verb: 'expire', policies: latest ? [await this.removeEnded(latest)] : [] };
      });
    }
  }

  private mayHaveEnded({ overrides }: PolicyState): boolean {
    return overrides.temporaryCount > 0 && Date.now() >= (this.firstEndMs.get(overrides) ?? 0);
  }

  private async removeEnded(current: PolicyState): Promise<PolicyDraft> {
    const draft = PolicyDraft.within(current);
    const nowMs = Date.now();
    let firstEndMs = Infinity;
    await visitAll(current.overrides.inOrder({ temporary: true }), (override) => {
      const endMs = Math.min(...layersOf(override).map(({ expiresAt }) => Date.parse(expiresAt!)));
      firstEndMs = Math.min(firstEndMs, endMs);
      if (endMs > nowMs) return;
      const remaining = remainingOf(override, nowMs);
      if (remaining) draft.set(unstamped(remaining));
      else draft.remove(override);
    });
    this.firstEndMs.set(current.overrides, firstEndMs);
    return draft;
  }
}
