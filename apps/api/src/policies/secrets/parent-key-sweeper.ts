import { Injectable } from '@nestjs/common';
import { SYSTEM_ACTOR } from '../../access';
import { Jobs } from '../../platform';
import type { CatalogState } from '../catalog/catalog-state';
import { PolicyCatalog } from '../catalog/policy-catalog';
import { ChangeWriter } from '../changes/change-writer';
import { PolicyDraft } from '../changes/draft';
import { storedPolicyIn } from './parent-keys';

const SWEEP_MS = 2000;
const REASON = 'The keys of its parent are secret';

/**
 * Hashes `parent.key` in the children of a policy whose keys became secret. That is a change of its
 * own, since whoever may edit the parent need not be allowed to see its children.
 */
@Injectable()
export class ParentKeySweeper {
  constructor(catalog: PolicyCatalog, writer: ChangeWriter, jobs: Jobs) {
    jobs.everyOnOneReplica('parent-keys', SWEEP_MS, async () => {
      if (hashingDrafts(catalog.state).length === 0) return;
      await writer.write({ actor: SYSTEM_ACTOR, reason: REASON }, (state) => ({
        policies: hashingDrafts(state),
      }));
    });
  }
}

function hashingDrafts(state: CatalogState): PolicyDraft[] {
  return state.all().flatMap((current) => {
    const stored = storedPolicyIn(state, current.policy);
    return stored === current.policy ? [] : new PolicyDraft(stored.name, current, stored);
  });
}
