import { MAX_TOKENS, type ImportQuery } from '@spillway/contracts';
import { CellFault, Convention, quoted } from './cell-fault';

type Decimal = NonNullable<ImportQuery['decimal']>;

const PLAIN = /^\d{1,12}$/;
/** Groups of two are the Indian way: 1,00,000. */
const spelling = (group: string, decimal: string): RegExp =>
  new RegExp(
    String.raw`^\+?(\d+|[1-9]\d{0,2}(?:[${group}\s'’_]\d{2,3})*[${group}\s'’_]\d{3})(?:[${decimal}](\d*))?(e[+-]?\d+)?$`,
    'i',
  );
const SPELLINGS: Record<Decimal, RegExp> = { point: spelling(',', '.'), comma: spelling('.', ',') };

function readAs(decimal: Decimal, text: string): number | undefined {
  const [, whole, fraction = '', exponent = ''] = SPELLINGS[decimal].exec(text) ?? [];
  // With an exponent, a number has no groups: 1.500E+03 can only be 1,500.
  return whole === undefined || (exponent && /\D/.test(whole))
    ? undefined
    : Number(`${whole.replace(/\D/g, '')}.${fraction}${exponent}`);
}

/** Reads counts of tokens as spreadsheets write them: 1000, 1,000, 1.000,00, 1 000 or 1E+03. */
export class NumberCells {
  readonly decimal: Convention<Decimal>;

  constructor(
    stated: Decimal | undefined,
    private readonly delimiter: string,
  ) {
    this.decimal = new Convention(stated);
  }

  read(text: string): number | CellFault {
    const value = PLAIN.test(text) ? Number(text) : this.readSpelled(text);
    if (value instanceof CellFault) return value;
    if (value !== undefined && Number.isInteger(value) && value <= MAX_TOKENS) return value;
    return new CellFault(
      `${quoted(text)} is not a whole number from 0 to ${MAX_TOKENS.toLocaleString('en')}`,
    );
  }

  private readSpelled(text: string): number | CellFault | undefined {
    if (this.decimal.settled) return readAs(this.decimal.settled, text);
    const [withPoint, withComma] = [readAs('point', text), readAs('comma', text)];
    if (withPoint === withComma) return withPoint;
    if (withPoint === undefined || withComma === undefined) {
      this.decimal.witness(withPoint === undefined ? 'comma' : 'point');
      return withPoint ?? withComma;
    }
    // Where the comma is the decimal mark, spreadsheets do not put commas between cells.
    if (this.delimiter === ',' && text.includes(',')) return withPoint;
    return new CellFault(
      `${quoted(text)} could be ${withPoint} or ${withComma}. Write it without a separator, or set decimal to "point" or "comma"`,
      true,
    );
  }
}
