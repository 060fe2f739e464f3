import { once } from 'node:events';
import { connect, isIP, type Socket } from 'node:net';
import { hostname } from 'node:os';
import { plural } from '@spillway/contracts';
import { createTransport } from 'nodemailer';
import { plainTextOf, titleOf } from '../../notices/wording';
import { checkedLookup } from '../checked-lookup';
import { resultOfError, type Envelope, type SendResult, type Sender } from './sender';

const DEFAULT_PORTS = { starttls: 587, tls: 465, none: 25 };

interface SmtpError {
  response?: string;
  responseCode?: number;
  command?: string;
  recipient?: string;
  /** One for each recipient that was refused. */
  rejectedErrors?: SmtpError[];
}

/** RFC 5321: a 4xx reply is temporary and a 5xx reply is final. */
const isTemporary = ({ responseCode = 0 }: SmtpError): boolean => responseCode < 500;

/** Some relays refuse a greeting that gives an address, or a name with no domain. */
export function greetingName(machine: string, publicUrl: string, from: string): string {
  const isQualified = (name: string): boolean => name.includes('.') && !isIP(name);
  return [machine, new URL(publicUrl).hostname].find(isQualified) ?? from.split('@')[1]!;
}

/** Greylisting and full mailboxes put off single recipients, and an unknown one is refused alone. */
function outcomeOfRecipients(
  to: string[],
  rejections: SmtpError[],
  earlier: Envelope['partial'],
): SendResult {
  const addresses = (some: SmtpError[]): string[] => some.map(({ recipient }) => recipient!);
  const deferred = addresses(rejections.filter(isTemporary));
  const final = addresses(rejections.filter((rejection) => !isTemporary(rejection)));
  const refused = [...(earlier?.refused ?? []), ...final];
  const accepted = new Set(to).size - deferred.length - refused.length;
  const withCode = (address: string): string => {
    const code = rejections.find(({ recipient }) => recipient === address)?.responseCode;
    return code ? `${address} (SMTP ${code})` : address;
  };
  const detail = [
    `Accepted for ${accepted} of ${plural(new Set(to).size, 'recipient')}`,
    refused.length > 0 && `refused: ${refused.map(withCode).join(', ')}`,
    deferred.length > 0 && `put off: ${deferred.map(withCode).join(', ')}`,
  ];
  return {
    result: deferred.length > 0 ? 'retry' : accepted > 0 ? 'delivered' : 'failed',
    detail: detail.filter(Boolean).join('; '),
    deferred: deferred.length > 0 ? deferred : undefined,
    refused: refused.length > 0 ? refused : undefined,
  };
}

function outcomeOfSmtpError(error: SmtpError, signal: AbortSignal): SendResult {
  const { response, responseCode, command } = error;
  if (response === undefined) return resultOfError(error, signal);
  if (responseCode === undefined) return { result: 'retry', detail: 'The reply is not SMTP' };
  const detail = `SMTP ${responseCode} in reply to ${command}`;
  return { result: isTemporary(error) ? 'retry' : 'failed', detail };
}

/** Plain text only, so no key can become markup. */
export const email: Sender<'email'> = {
  async send(config, { id, notice, partial, signal }) {
    const { host, security, port = DEFAULT_PORTS[security], username, password, from, to } = config;
    let connection: Socket | undefined;
    try {
      // Nodemailer would resolve the name itself, past the address check.
      connection = connect({ host, port, signal, ...checkedLookup(host) });
      // Nodemailer sees the socket close; this only keeps an abort during its TLS upgrade caught.
      connection.on('error', () => undefined);
      await once(connection, 'connect');
      const { rejectedErrors = [] } = await createTransport({
        connection,
        name: greetingName(hostname(), notice.url, from),
        host,
        port,
        secure: security === 'tls',
        requireTLS: security === 'starttls',
        ignoreTLS: security === 'none',
        auth: username === undefined ? undefined : { user: username, pass: password },
      }).sendMail({
        from: { name: 'Spillway', address: from },
        to,
        envelope: { from, to: partial?.deferred ?? to },
        subject: titleOf(notice),
        text: plainTextOf(notice),
        messageId: `<${id}@${from.split('@')[1]}>`,
        headers: { 'Auto-Submitted': 'auto-generated' },
      });
      return outcomeOfRecipients(to, rejectedErrors, partial);
    } catch (error) {
      const { rejectedErrors } = error as SmtpError;
      return rejectedErrors
        ? outcomeOfRecipients(to, rejectedErrors, partial)
        : outcomeOfSmtpError(error as SmtpError, signal);
    } finally {
      connection?.destroySoon();
    }
  },
};
