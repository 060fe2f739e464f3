import {
  customerRuleSchema,
  overrideRuleSchema,
  policySchema,
  type Edit,
} from '@spillway/contracts';
import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { mkdir, rename, rm, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { z } from 'zod';
import { parse } from '../settings';
import type { Logger } from '../types/limiter';

const FORMAT = 1;
/** Overrides are written in lines of this many, so that no one line holds the event loop. */
const OVERRIDES_PER_EDIT = 2000;

const fileSchema = z.object({
  format: z.literal(FORMAT),
  edits: z.array(
    z.discriminatedUnion('op', [
      z.object({ op: z.literal('policy'), policy: policySchema }),
      z.object({
        op: z.literal('overrides'),
        policy: z.string(),
        set: z.array(overrideRuleSchema.strip()),
        remove: z.tuple([]),
      }),
      z.object({
        op: z.literal('customers'),
        set: z.array(customerRuleSchema.strip()),
        remove: z.tuple([]),
      }),
    ]),
  ),
});

/** The server's last word, kept on disk for a start during an outage. */
export class SnapshotFile {
  private writing: Promise<void> | undefined;
  private stale = false;
  private failing = false;

  constructor(
    private readonly path: string,
    private readonly current: () => Edit[],
    private readonly logger: Logger,
  ) {}

  read(): Edit[] | undefined {
    try {
      // TextDecoder drops the byte-order mark that an editor may have added.
      const text = new TextDecoder().decode(readFileSync(this.path));
      return parse('field', fileSchema, JSON.parse(text)).edits;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ENOENT') {
        this.logger.warn(`ignoring the snapshot file ${this.path}: ${String(error)}`);
      }
      return undefined;
    }
  }

  /** Changes that come during a write are saved together by the next. */
  save(): void {
    this.stale = true;
    this.writing ??= this.writeWhileStale();
  }

  async saved(): Promise<void> {
    await this.writing;
  }

  private async writeWhileStale(): Promise<void> {
    while (this.stale) {
      this.stale = false;
      await this.write();
    }
    this.writing = undefined;
  }

  private async write(): Promise<void> {
    const draft = `${this.path}.${randomUUID()}.tmp`;
    try {
      await mkdir(dirname(this.path), { recursive: true });
      await writeFile(draft, linesOf(this.current()), { mode: 0o600, flush: true });
      await rename(draft, this.path);
      this.failing = false;
    } catch (error) {
      if (!this.failing) this.logger.warn(`cannot write ${this.path}: ${String(error)}`);
      this.failing = true;
      await rm(draft, { force: true }).catch(() => {});
    }
  }
}

function* linesOf(edits: Edit[]): Generator<string> {
  yield `{"format":${FORMAT},"edits":[`;
  let separator = '\n';
  for (const edit of edits.flatMap(split)) {
    yield separator + JSON.stringify(edit);
    separator = ',\n';
  }
  yield '\n]}\n';
}

function split(edit: Edit): Edit[] {
  if (!('set' in edit)) return [edit];
  return Array.from({ length: Math.ceil(edit.set.length / OVERRIDES_PER_EDIT) }, (_, part) => ({
    ...edit,
    set: edit.set.slice(part * OVERRIDES_PER_EDIT, (part + 1) * OVERRIDES_PER_EDIT),
  })) as Edit[];
}
