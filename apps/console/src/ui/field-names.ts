import type { FieldError } from '@spillway/contracts';

/** The label on screen of each API field whose label is not simply its name in words. */
const LABELS = new Map(
  Object.entries({
    scope: 'One bucket per key for',
    resets: 'Refills',
    whenEmpty: 'When the bucket is empty',
    maxWait: 'Longest wait',
    maxQueue: 'Longest queue',
    maxConcurrent: 'Calls at once',
    concurrencyScope: 'Calls at once are counted in',
    onOutage: 'When the server is out of reach',
    keyedBy: 'A key is a',
    secretKeys: 'Keys are credentials',
    perCustomer: 'Keys are customers’ ids',
    expiresAt: 'Ends',
    expiresIn: 'Expires',
    startsAt: 'Start',
    endsAt: 'End',
    ruleId: 'Rule',
    channelIds: 'Channels',
    keyPrefix: 'Prefix',
    for: 'Fire after',
    clearAfter: 'Resolve after',
    groupEvery: 'Send updates every',
    repeatEvery: 'Remind every',
    minCalls: 'Out of at least',
    minRejections: 'Least rejections',
    onNoData: 'When nothing reports',
    email: 'E-mail',
    url: 'URL',
    decimal: 'Decimal mark',
    ignoreUnknownColumns: 'Ignore other columns',
  }),
);

const CAPITAL = /[A-Z]/g;

const labelOfName = (name: string): string =>
  LABELS.get(name) ??
  name.charAt(0).toUpperCase() + name.slice(1).replace(CAPITAL, ' $&').toLowerCase();

/** A plan or a cost, whose name is the user's own, and perhaps one of its fields. */
const NAMED_ROW = /^(plan|cost)s\.(.+?)(?:\.(name|capacity|refill|per))?$/s;

/** What the console calls a field of the API: `plans.pro.capacity` is "Capacity of plan pro". */
export function labelOf(path: string): string {
  const [, noun, name, field] = NAMED_ROW.exec(path) ?? [];
  if (noun) {
    return field ? `${labelOfName(field)} of ${noun} ${name}` : `${labelOfName(noun)} ${name}`;
  }
  // A place in a list means nothing to someone who did not write the request.
  const names = path.split('.').filter((part) => !/^\d+$/.test(part));
  return names
    .map((part, index) => (index === 0 ? labelOfName(part) : labelOfName(part).toLowerCase()))
    .join(' ');
}

/** Users' own text, which the server puts in quotes, comes first so that it is passed over. */
const QUOTED = String.raw`"(?:[^"\\]|\\.)*"`;
/** "set dateOrder to "dmy" or "mdy"". The control itself offers the choices. */
const OPTION_TO_SET = new RegExp(
  String.raw`${QUOTED}|\b([Ss]et) (dateOrder|decimal|timeZone|encoding|ignoreUnknownColumns)\b(?: to "\w+" or "\w+")?`,
  'g',
);
const CAMEL_CASE = new RegExp(String.raw`${QUOTED}|\b[a-z]+[A-Z]\w+\b`, 'g');

const withOptionLabels = (message: string): string =>
  message.replace(OPTION_TO_SET, (text, verb?: string, option?: string) =>
    option ? `${verb} “${labelOfName(option)}”` : text,
  );

/** A message from the server or a schema, with the labels on screen for the fields that it names. */
export const withLabels = (message: string): string =>
  withOptionLabels(message).replace(CAMEL_CASE, (text) =>
    LABELS.has(text) ? `“${LABELS.get(text)}”` : text,
  );

/** A fault as a sentence. One in a file keeps the names that are written in that file. */
export function describeFault({ field, message, line }: FieldError): string {
  const parts =
    line === undefined ? [labelOf(field), withLabels(message)] : [field, withOptionLabels(message)];
  return parts.join(' ').trim();
}
