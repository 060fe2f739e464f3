import { randomUUID } from 'node:crypto';
import { nextSlice, sliceIsOver } from '../../platform';
import type { ChangeLogStore, ChangePart } from '../catalog/change-log.store';

/** Where a change's parts wait for its commit: in the database if there are several. */
export class Staging {
  id = randomUUID();
  unstagedPart: ChangePart | undefined;
  private staged: ChangePart[] = [];

  constructor(private readonly log: ChangeLogStore) {}

  async hold(parts: ChangePart[]): Promise<void> {
    if (await this.holds(parts)) return;
    await this.discard();
    this.unstagedPart = parts.length === 1 ? parts[0] : undefined;
    if (parts.length <= 1) return;
    this.staged = parts;
    await this.log.stage(this.id, parts);
  }

  async discard(): Promise<void> {
    // What cannot be deleted now is swept later.
    if (this.staged.length > 0) await this.log.discardStaged(this.id).catch(() => {});
    this.staged = [];
    this.id = randomUUID();
  }

  private async holds(parts: ChangePart[]): Promise<boolean> {
    if (parts.length <= 1 || parts.length !== this.staged.length) return false;
    for (const [index, { policy, overrides }] of parts.entries()) {
      const staged = this.staged[index]!;
      if (policy !== staged.policy || overrides !== staged.overrides) return false;
      if (sliceIsOver()) await nextSlice();
    }
    return true;
  }
}
