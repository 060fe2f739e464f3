import { Injectable } from '@nestjs/common';
import pLimit from 'p-limit';
import { Database, Jobs, type Transaction } from '../../platform';
import type { CatalogState } from '../catalog/catalog-state';
import { CheckpointStore } from '../catalog/checkpoint.store';
import { PolicyCatalog } from '../catalog/policy-catalog';
import type { Draft } from '../changes/draft';
import { PolicyHooks } from '../policy-hooks';
import { storedPolicyIn } from './parent-keys';
import { PlainHistoryStore } from './plain-history.store';

const RETRY_MS = 2000;

/** Call it in the transaction that commits the draft, so that no crash can leave plain keys behind. */
export async function oweHashing(
  tx: Transaction,
  { policies }: Draft,
  state: CatalogState,
): Promise<void> {
  const owed = new Set<string>();
  for (const { name, before, startsHashing } of policies) {
    if (startsHashing) owed.add(name);
    // The log holds each policy as it was before, too.
    if (before && storedPolicyIn(state, before) !== before) owed.add(before.parent!.policy);
  }
  const data = [...owed].map((policy) => ({ policy }));
  if (data.length > 0) await tx.owedHashing.createMany({ data });
}

/** Once a policy's keys are secret, rids every feature's tables of the plain ones from before. */
@Injectable()
export class KeyHasher {
  private readonly inTurn = pLimit(1);

  constructor(
    private readonly database: Database,
    private readonly catalog: PolicyCatalog,
    private readonly checkpoint: CheckpointStore,
    private readonly history: PlainHistoryStore,
    private readonly hooks: PolicyHooks,
    jobs: Jobs,
  ) {
    jobs.everyOnOneReplica('secret-keys', RETRY_MS, async (signal) => {
      const owed = await database.prisma.owedHashing.findMany({ distinct: 'policy' });
      for (const { policy } of owed) if (!signal.aborted) await this.hashStoredKeys(policy);
    });
  }

  /** Each step is safe to repeat, and the debt stands until all have succeeded. */
  hashStoredKeys(policy: string): Promise<void> {
    return this.inTurn(async () => {
      const { owedHashing } = this.database.prisma;
      const last = await owedHashing.findFirst({ where: { policy }, orderBy: { id: 'desc' } });
      if (!last) return;
      const state = await this.catalog.fresh();
      // If it has been turned off again, the plain keys are now the ones in use.
      if (state.get(policy)?.policy.secretKeys !== false) {
        await this.checkpoint.advanceTo(state.version);
        await this.history.hashKeys(policy, state.version);
        for (const hash of this.hooks.hashers) await hash(policy);
      }
      await owedHashing.deleteMany({ where: { policy, id: { lte: last.id } } });
    });
  }
}
