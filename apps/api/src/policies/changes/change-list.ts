import { MAX_CHANGES_SHOWN, type OverrideCounts } from '@spillway/contracts';

/** The changes to one kind of thing in a draft, counted, with the first of each sort at hand. */
export class ChangeList<Change extends { before: object | null; after: object | null }> {
  readonly all: Change[] = [];
  readonly counts: OverrideCounts = { created: 0, updated: 0, deleted: 0 };
  private readonly first: Record<keyof OverrideCounts, Change[]> = {
    created: [],
    updated: [],
    deleted: [],
  };

  /** Deletions and updates come first, and neither crowds the other out. */
  get toShow(): Change[] {
    const { deleted, updated, created } = this.first;
    const roomForDeleted = Math.max(MAX_CHANGES_SHOWN / 2, MAX_CHANGES_SHOWN - updated.length);
    return [...deleted.slice(0, roomForDeleted), ...updated, ...created].slice(
      0,
      MAX_CHANGES_SHOWN,
    );
  }

  add(change: Change): void {
    const sort = !change.before ? 'created' : change.after ? 'updated' : 'deleted';
    this.all.push(change);
    if (this.counts[sort]++ < MAX_CHANGES_SHOWN) this.first[sort].push(change);
  }
}
