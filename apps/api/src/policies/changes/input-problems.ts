import { MAX_ERRORS_LISTED, plural, type FieldError } from '@spillway/contracts';
import { Problem } from '../../platform/problem';

/** Where something was written: a line of a file, or a path in a JSON body. */
export type Origin = number | string;

/** The faults and warnings of a file or a list, each with its place. */
export class InputProblems {
  readonly errors: FieldError[] = [];
  private readonly listedWarnings: FieldError[] = [];
  private readonly warningCounts = new Map<string, number>();

  get hasEnoughErrors(): boolean {
    return this.errors.length >= MAX_ERRORS_LISTED;
  }

  /** Each kind has room of its own, so that a common one hides no other. */
  get warnings(): FieldError[] {
    const unlisted = [...this.warningCounts].flatMap(([kind, count]) =>
      count > MAX_ERRORS_LISTED
        ? { field: '', message: `In ${plural(count - MAX_ERRORS_LISTED, 'more row')}, ${kind}` }
        : [],
    );
    return [...this.listedWarnings, ...unlisted];
  }

  refuse(origin: Origin, error: FieldError): void {
    if (!this.hasEnoughErrors) this.errors.push(located(origin, error));
  }

  warn(origin: Origin, warning: FieldError): void {
    const kind = `${warning.field} ${warning.message}`;
    const count = (this.warningCounts.get(kind) ?? 0) + 1;
    this.warningCounts.set(kind, count);
    if (count <= MAX_ERRORS_LISTED) this.listedWarnings.push(located(origin, warning));
  }

  assertValid(): void {
    if (this.errors.length > 0) throw Problem.invalid(this.errors);
  }
}

function located(origin: Origin, { field, message }: FieldError): FieldError {
  if (typeof origin === 'number') return { line: origin, field, message };
  return { field: origin ? `${origin}.${field}` : field, message };
}
