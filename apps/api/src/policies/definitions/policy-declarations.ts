import { Injectable } from '@nestjs/common';
import type { Policy } from '@spillway/contracts';
import type { Actor } from '../../access';
import type { CatalogState } from '../catalog/catalog-state';
import { PolicyCatalog } from '../catalog/policy-catalog';
import { ChangeWriter } from '../changes/change-writer';
import { PolicyDraft } from '../changes/draft';

@Injectable()
export class PolicyDeclarations {
  constructor(
    private readonly catalog: PolicyCatalog,
    private readonly writer: ChangeWriter,
  ) {}

  /** Creates the policies that a service's code declares and the server lacks. */
  async declare(policies: Policy[], actor: Actor, service?: string): Promise<void> {
    if (!policies.some((declared) => toSave(this.catalog.state, declared))) return;
    const byName = new Map(policies.map((policy) => [policy.name, policy]));
    const reason = service && `Declared by the service "${service}"`;
    await this.writer.write({ actor, reason }, async (state) => {
      const drafts = [...byName].flatMap(([name, declared]) => {
        const policy = toSave(state, declared);
        return policy ? new PolicyDraft(name, state.get(name), policy) : [];
      });
      for (const draft of drafts) await draft.merge();
      return { verb: 'declare', policies: drafts };
    });
  }
}

/**
 * The server's version wins, except one thing that only code can know: that keys are credentials.
 * Unless the server follows that, it would store pasted ones in the clear, and never match them.
 */
function toSave(state: CatalogState, declared: Policy): Policy | undefined {
  const current = state.get(declared.name);
  if (!current) return declared;
  if (!declared.secretKeys || current.policy.secretKeys) return undefined;
  // Prefixes and customers have no hash to move to, and the service must still be able to connect.
  const hasPrefixes = !current.overrides.inOrder({ match: 'prefix' }).next().done;
  return hasPrefixes || current.policy.perCustomer
    ? undefined
    : { ...current.policy, secretKeys: true };
}
