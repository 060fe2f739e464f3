import type { ImportQuery } from '@spillway/contracts';
import { DateTime, IANAZone, FixedOffsetZone, type Zone } from 'luxon';
import { z } from 'zod';
import { Problem } from '../../platform';
import { CellFault, Convention, quoted } from './cell-fault';

type DateOrder = NonNullable<ImportQuery['dateOrder']>;

const ISO_INSTANT = z.regexes.datetime({ offset: true });
const MAX_DATE_LENGTH = 80;
const DATE_AND_TIME =
  /^(?<date>.+?)(?:(?:T|,?\s+(?:at\s+)?)(?<hour>\d{1,2}):(?<minute>\d\d)(?::(?<second>\d\d(?:[.,]\d+)?))?\s*(?<half>[ap]m)?\s*(?<zone>Z|UTC|GMT|(?:UTC|GMT)?[+-]\d\d?(?::?\d\d)?)?)?$/i;
const YEAR_LAST = /^(\d\d?)([/.-])\s?(\d\d?)\2\s?(\d\d|\d{4})$/;
const WEEKDAY = /^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[\s,]+/i;
const SPELLED_FORMATS = [
  'yyyy M d',
  'yyyyMMdd',
  'd MMM yy',
  'd MMMM yy',
  'MMM d yy',
  'MMMM d yy',
].map((format) => DateTime.buildFormatParser(format, { locale: 'en-US' }));

/** Reads moments as spreadsheets write them. A date without a time is the start of that day. */
export class DateCells {
  readonly order: Convention<DateOrder>;
  /** Whether some date was taken to be in UTC only because nothing said otherwise. */
  assumedUtc = false;
  private readonly statedZone: Zone | undefined;

  constructor({ dateOrder, timeZone }: Pick<ImportQuery, 'dateOrder' | 'timeZone'>) {
    this.order = new Convention(dateOrder);
    this.statedZone = timeZone === undefined ? undefined : new IANAZone(timeZone);
    if (this.statedZone?.isValid === false) {
      throw Problem.invalidField('timeZone', 'must be an IANA time zone, such as "Europe/Berlin"');
    }
  }

  /** Returns ISO 8601. */
  read(text: string): string | CellFault {
    if (ISO_INSTANT.test(text)) return text;
    const parts = text.length <= MAX_DATE_LENGTH ? DATE_AND_TIME.exec(text)?.groups : undefined;
    const day = parts && this.dayOf(parts.date!);
    if (day instanceof CellFault) return day;
    const moment = day?.isValid ? this.momentOf(day, parts!) : undefined;
    return (
      moment ??
      new CellFault(`${quoted(text)} is not a date. Write it like 2031-02-28 or 2031-02-28 17:00`)
    );
  }

  private dayOf(text: string): DateTime | CellFault | undefined {
    const numeric = YEAR_LAST.exec(text);
    if (!numeric) {
      const words = text
        .replace(WEEKDAY, '')
        .replace(/(?<=\d)(?:st|nd|rd|th)\b/i, '')
        .replace(/\bsept\b/i, 'Sep')
        .replace(/[\s,./-]+/g, ' ');
      for (const format of SPELLED_FORMATS) {
        const day = DateTime.fromFormatParser(words, format, { zone: 'utc', locale: 'en-US' });
        // Ends and anchors are not long past, so a year of two digits is in this century.
        if (day.isValid)
          return words.includes(String(day.year))
            ? day
            : day.set({ year: 2000 + (day.year % 100) });
      }
      return undefined;
    }
    const [first, second, shortYear] = [numeric[1], numeric[3], numeric[4]].map(Number) as [
      number,
      number,
      number,
    ];
    const year = shortYear < 100 ? 2000 + shortYear : shortYear;
    const readings = {
      dmy: DateTime.utc(year, second, first),
      mdy: DateTime.utc(year, first, second),
    };
    // Dates with dots have the day first everywhere.
    const order =
      this.order.settled ?? (numeric[2] === '.' || first === second ? 'dmy' : undefined);
    if (order) return readings[order];
    if (readings.dmy.isValid && readings.mdy.isValid) {
      const [dmy, mdy] = [readings.dmy.toISODate(), readings.mdy.toISODate()];
      return new CellFault(
        `${quoted(text)} could be ${dmy} or ${mdy}. Write it year first, or set dateOrder to "dmy" or "mdy"`,
        true,
      );
    }
    const only = (['dmy', 'mdy'] as const).find((candidate) => readings[candidate].isValid);
    if (only) this.order.witness(only);
    return only && readings[only];
  }

  private momentOf(
    { year, month, day }: DateTime,
    parts: Record<string, string | undefined>,
  ): string | undefined {
    let hour = Number(parts.hour ?? 0);
    if (parts.half && hour > 12) return undefined;
    if (parts.half) hour = (hour % 12) + (parts.half.toLowerCase() === 'pm' ? 12 : 0);
    const ms = Math.floor(Number(parts.second?.replace(',', '.') ?? 0) * 1000 + 1e-6);
    const time = {
      hour,
      minute: Number(parts.minute ?? 0),
      second: Math.floor(ms / 1000),
      millisecond: ms % 1000,
    };
    const zone = this.zoneOf(parts.zone);
    return (
      DateTime.fromObject({ year, month, day, ...time }, { zone })
        .toUTC()
        .toISO() ?? undefined
    );
  }

  private zoneOf(written: string | undefined): Zone {
    if (written === undefined) {
      this.assumedUtc ||= !this.statedZone;
      return this.statedZone ?? FixedOffsetZone.utcInstance;
    }
    return FixedOffsetZone.parseSpecifier(
      `UTC${written.replace(/^[a-z]+/i, '').replace(/(?<=\d):?(\d\d)$/, ':$1')}`,
    );
  }
}

const DATE_LIKE =
  /^(?:\d{1,4}[\s./-]+\w{1,9}[\s.,/-]+\d|\d{5,13}$|[a-z]{3,9}[\s.,]+(?:\w{1,9}[\s,]+){1,2}\d{2})/i;

export const looksLikeDate = (text: string): boolean => DATE_LIKE.test(text);
