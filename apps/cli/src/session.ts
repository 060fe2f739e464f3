import type { FieldError, Session as Caller } from '@spillway/contracts';
import { Api } from './api';
import type { Failure } from './failure';
import { confirm, plain } from './terminal';

export interface GlobalOptions {
  url: string;
  token?: string;
  json?: boolean;
}

/** What every command shares: the server, and how results and failures are printed. */
export class CommandContext {
  constructor(private readonly options: () => GlobalOptions) {}

  get api(): Api {
    const { url, token } = this.options();
    return new Api(url, (token || process.env.SPILLWAY_ADMIN_TOKEN)?.trim());
  }

  get wantsJson(): boolean {
    return this.options().json ?? false;
  }

  /** Results go to stdout, and everything else to stderr. JSON is one line for each result. */
  print(result: unknown, inWords: () => string[]): void {
    const lines = this.wantsJson ? [JSON.stringify(result)] : inWords();
    if (lines.length > 0) process.stdout.write(`${lines.join('\n')}\n`);
  }

  /** Asks a person at the terminal, and says which environment would be changed. */
  async confirm(question: string): Promise<boolean> {
    const { environment } = await this.api.json<Caller>('GET', '/session');
    return confirm(environment ? `[${plain(environment)}] ${question}` : question);
  }

  note(text: string): void {
    console.error(plain(text));
  }

  warn(warnings: FieldError[], file?: string): void {
    if (!this.wantsJson)
      for (const warning of warnings) this.note(`warning: ${located(warning, file)}`);
  }

  fail({ message, status, errors, file, exitCode }: Failure): void {
    process.exitCode = exitCode;
    if (this.wantsJson) return this.print({ error: { message, status, file, errors } }, () => []);
    if (errors.length === 0 || (errors.length === 1 && !file))
      return this.note(`spillway: ${withOptionNames(message)}`);
    for (const error of errors) this.note(located(error, file));
    this.note(`spillway: ${file ? 'Nothing was changed' : withOptionNames(message)}`);
  }
}

function located(fault: FieldError, files: string | undefined): string {
  const { field, message, line, file = files } = fault;
  const place = file && line ? `${file}:${line}` : file;
  return [place, field, withOptionNames(message)].filter(Boolean).join(': ');
}

/** The server's advice names query parameters, which here are options. */
function withOptionNames(message: string): string {
  return message.replace(
    /(?<=\b[Ss]et )(?:timeZone|dateOrder|decimal|encoding|ignoreUnknownColumns|force)\b/g,
    (name) => `--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`,
  );
}
