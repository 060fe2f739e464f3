import { Injectable } from '@nestjs/common';
import pLimit from 'p-limit';
import { AuditLog, type AuditRecord } from '../../audit';
import { batchesOf, Database, Problem, sqlIn } from '../../platform';
import type { CatalogState } from '../catalog/catalog-state';
import { ChangeLogStore, type ChangePart } from '../catalog/change-log.store';
import type { LoggedChange } from '../catalog/logged-change';
import { PolicyCatalog } from '../catalog/policy-catalog';
import { PolicyHooks } from '../policy-hooks';
import { oweHashing } from '../secrets/key-hasher';
import { describeForAudit } from './audit-records';
import type { ChangeRequest } from './change-request';
import type { Draft } from './draft';
import { Staging } from './staging';

const ENTRIES_PER_INSERT = 100;

/** A change that has been worked out from one state, and found to be allowed. */
export interface PreparedChange {
  /** Without the policies that it leaves alone. */
  effective: Draft;
  before: CatalogState;
  after: CatalogState;
  change: LoggedChange;
  parts: ChangePart[];
}

export interface Committed {
  /** Of its first audit entry. */
  auditId: number | null;
}

/** Whoever overtook a change has already done all that it was to do. */
class NothingLeftToDo extends Error {}

export function changesAnything({ change, effective }: PreparedChange): boolean {
  const { policies, customerParts, items } = change;
  return (
    policies.length + customerParts.length + items.length > 0 ||
    effective.keyAction?.verb === 'erase'
  );
}

/** Puts changes in the log, one version after another, and hands each to the catalog. */
@Injectable()
export class ChangeCommitter {
  private readonly inTurn = pLimit(1);

  constructor(
    private readonly database: Database,
    private readonly catalog: PolicyCatalog,
    private readonly log: ChangeLogStore,
    private readonly hooks: PolicyHooks,
    private readonly audit: AuditLog,
  ) {}

  /**
   * The slow work of a large change is done before its turn comes, so others are not kept waiting.
   * If one of them commits meanwhile, the change is prepared again, and at last under a lock.
   */
  async commit(
    request: ChangeRequest,
    prepared: PreparedChange,
    prepareOn: (state: CatalogState) => Promise<PreparedChange>,
  ): Promise<Committed | null> {
    const staging = new Staging(this.log);
    const bringUpTo = async (state: CatalogState): Promise<PreparedChange> => {
      if (prepared.before === state) return prepared;
      prepared = await prepareOn(state);
      if (!changesAnything(prepared)) throw new NothingLeftToDo();
      await staging.hold(prepared.parts);
      return prepared;
    };
    try {
      await staging.hold(prepared.parts);
      return await this.inTurn(async () => {
        // Outside the lock, unless another replica gets in first.
        await bringUpTo(this.catalog.state);
        const committed = await this.underLock(request, staging, bringUpTo);
        this.catalog.announce(staging.id, prepared.change, prepared.after);
        return committed;
      });
    } catch (error) {
      // After any other error the commit may yet have happened, and then its parts must stay.
      if (error instanceof Problem || error instanceof NothingLeftToDo) await staging.discard();
      if (error instanceof NothingLeftToDo) return null;
      throw error;
    }
  }

  private underLock(
    request: ChangeRequest,
    staging: Staging,
    bringUpTo: (state: CatalogState) => Promise<PreparedChange>,
  ): Promise<Committed> {
    return this.database.transaction(async (tx) => {
      const isBehind = (await this.log.lockHead(sqlIn(tx))) !== this.catalog.state.version;
      const prepared = await bringUpTo(isBehind ? await this.catalog.fresh() : this.catalog.state);
      await this.log.append(sqlIn(tx), prepared.change, staging);
      await oweHashing(tx, prepared.effective, prepared.after);

      let auditId: number | null = null;
      for (const records of batchesOf(auditRecordsOf(request, prepared), ENTRIES_PER_INSERT)) {
        const id = await this.audit.record(tx, ...records);
        auditId ??= id;
      }
      const { actor, reason } = request;
      for (const item of prepared.change.items)
        await this.hooks.section(item.section).write(tx, item, { actor, reason });
      await prepared.effective.writeWithCommit?.(tx, prepared.change.version);
      return { auditId };
    });
  }
}

function* auditRecordsOf(
  { actor, reason }: ChangeRequest,
  { effective, change }: PreparedChange,
): Generator<AuditRecord> {
  const common = { actor, reason, version: change.version, at: new Date(change.at) };
  for (const description of describeForAudit(effective)) yield { ...description, ...common };
}
