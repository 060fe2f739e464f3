import {
  MAX_UNAPPLIED,
  MAX_UNAPPLIED_REASON_LENGTH,
  editSchema,
  readKnownPart,
  type Edit,
  type Unapplied,
} from '@spillway/contracts';
import { z } from 'zod';
import type { Logger } from '../types/limiter';

/** An edit of customers names no policy, and concerns each that is `perCustomer`. */
const aboutSchema = z.object({
  op: z.string(),
  policy: z
    .union([z.string(), z.object({ name: z.string() }).transform(({ name }) => name)])
    .optional(),
});

/**
 * Reads the server's edits. Of a newer server's it keeps what this SDK can enforce, and remembers
 * the rest, so that the server never takes that for applied.
 */
export class EditReader {
  /** By `op` and policy. */
  private readonly gaps = new Map<string, Unapplied>();
  private readonly perCustomer = new Set<string>();
  private readonly logged = new Set<string>();

  constructor(private readonly logger: Logger) {}

  get unapplied(): Unapplied[] {
    return [...this.gaps.values()].slice(0, MAX_UNAPPLIED);
  }

  /** A snapshot replaces all that came before it. */
  reset(): void {
    this.gaps.clear();
    this.perCustomer.clear();
  }

  /** An edit that cannot be read at all is left out, and what it would have replaced stays in force. */
  read(input: unknown): Edit[] {
    const { op, policy } = aboutSchema.parse(input);
    if (op === 'policy') this.gaps.delete(`${op} ${policy}`);
    const note = (reason: string): void => {
      for (const name of policy ? [policy] : this.perCustomer)
        this.note(`${op} ${name}`, name, reason);
    };
    const edit = readKnownPart(editSchema, input);
    if (edit.fault !== undefined) {
      note(`its SDK cannot read the server's ${op} edit (${edit.fault})`);
      return [];
    }
    if (edit.unknownFields.length > 0) {
      const fields = new Set(edit.unknownFields.map((path) => path.split('.').at(-1)));
      note(`its SDK does not know ${[...fields].join(', ')}`);
    }
    if (edit.value.op === 'policy' && edit.value.policy.perCustomer) this.perCustomer.add(policy!);
    return [edit.value];
  }

  private note(id: string, policy: string, reason: string): void {
    this.gaps.set(id, { policy, reason: reason.slice(0, MAX_UNAPPLIED_REASON_LENGTH) });
    if (this.logged.has(id)) return;
    this.logged.add(id);
    this.logger.error(
      `this instance is behind on the policy "${policy}": ${reason}; upgrade @spillway/sdk`,
    );
  }
}
