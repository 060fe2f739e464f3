import { Injectable, type OnModuleInit } from '@nestjs/common';
import { Database, Jobs } from '../../platform';
import { PolicyCatalog } from '../../policies';
import { hasCosts } from '../storage/tally';
import type { PackedReport } from './pack-report';

const SHARE_MS = 10_000;

/** Callers may pass costs that a policy does not name, so only its usage tells what its limits count. */
@Injectable()
export class PolicyUnits implements OnModuleInit {
  private readonly unshared = new Set<string>();

  constructor(
    private readonly catalog: PolicyCatalog,
    private readonly database: Database,
    jobs: Jobs,
  ) {
    jobs.every('usage-units', SHARE_MS, () => this.share());
  }

  onModuleInit(): Promise<void> {
    return this.share();
  }

  learnFrom({ totals }: PackedReport): void {
    const known = this.catalog.withVaryingCosts;
    for (const [policy, tally] of totals) {
      if (known.has(policy) || !hasCosts(tally) || !this.catalog.state.get(policy)) continue;
      known.add(policy);
      this.unshared.add(policy);
    }
  }

  /** Stores what this replica has learnt, and learns what others have. */
  private async share(): Promise<void> {
    const table = this.database.prisma.usageCostedPolicy;
    const data = [...this.unshared].sort().map((policy) => ({ policy }));
    if (data.length > 0) await table.createMany({ data, skipDuplicates: true });
    for (const { policy } of await table.findMany()) {
      this.catalog.withVaryingCosts.add(policy);
      this.unshared.delete(policy);
    }
  }
}
