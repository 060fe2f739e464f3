import { policySchema, type Override } from '@spillway/contracts';
import { parse } from 'csv-parse/sync';
import fc from 'fast-check';
import { text } from 'node:stream/consumers';
import { describe, expect, it } from 'vitest';
import { Problem } from '../../platform';
import { unstamped } from '../catalog/stored-override';
import { readOverrides } from './read-overrides';
import type { CsvOptions } from './row-reader';
import { writeOverrides } from './write-table';

const policy = policySchema.parse({
  name: 'api',
  capacity: 40,
  refill: 20,
  plans: { pro: { capacity: 400 } },
});
const SEED = 5;

async function read(file: string | Buffer, options?: CsvOptions) {
  const { tree } = await readOverrides(Buffer.from(file), policy, options);
  return [...tree.inOrder()].map(unstamped);
}

async function faults(file: string | Buffer, options?: CsvOptions) {
  const problem = await read(file, options).catch((error) => error);
  expect(problem).toBeInstanceOf(Problem);
  return (problem as Problem).options.errors!;
}

describe('a file as spreadsheets save it', () => {
  const clean = 'key,capacity,plan,note\n007,1000,,Müller €\n7,,pro,\n';
  it.each<[string, string | Buffer]>([
    ['clean', clean],
    ['a byte-order mark and CRLF', `\ufeff${clean.replaceAll('\n', '\r\n')}`],
    ['CR', clean.replaceAll('\n', '\r')],
    ['mixed line ends', clean.replace('\n', '\r\n')],
    ['semicolons', clean.replaceAll(',', ';')],
    ['a sep= line', `sep=;\n${clean.replaceAll(',', ';')}`],
    ['UTF-16 with tabs', Buffer.from(`\ufeff${clean.replaceAll(',', '\t')}`, 'utf16le')],
    ['big-endian UTF-16', Buffer.from(`\ufeff${clean}`, 'utf16le').swap16()],
    ['Windows-1252', Buffer.from(clean.replace('€', '\x80'), 'latin1')],
    ['another header case', clean.replace(/.*/, ' Key ,CAPACITY,"Plan",Notes')],
    ['spaces after commas', clean.replaceAll(',', ', ')],
    [
      'empty rows and columns',
      '\n,,,,\nkey,capacity,plan,note,\n\n007,1000,,Müller €,\n,,,,\n  \n7,,pro\n\n',
    ],
    ['a title', `Key\n"Overrides" by key; 5" disks, 2031\n\n${clean}`],
    ['a column of remarks', 'key,Owner,capacity,plan,note\n007,Ann,1000,,Müller €\n7,Bo 2,,pro'],
    ['a repeated header', `${clean}key,capacity,plan,note\n`],
    ['a repeated row', `${clean}7,,pro,\n`],
    [
      'placeholders and another plan case',
      'key,capacity,plan,note\n007,1000,N/A,Müller €\n7,-,PRO ,',
    ],
  ])('%s', async (_, file) => {
    expect(await read(file)).toEqual([
      { key: '007', match: 'exact', capacity: 1000, note: 'Müller €' },
      { key: '7', match: 'exact', plan: 'pro' },
    ]);
  });

  it('never retypes a key, and warns of those that look like accidents', async () => {
    const keys = [' a', '1.0', '1.23457E+11', '1e3', '2031-01-02', 'TRUE', 'null'];
    const file = `key,capacity\n${keys.map((key) => `${key},1`).join('\n')}`;
    expect((await read(file)).map(({ key }) => key)).toEqual(keys);
    expect(
      (await readOverrides(Buffer.from(file), policy)).warnings.map(({ line }) => line),
    ).toEqual([2, 4]);
  });

  it('does not guess the encoding of a key', async () => {
    const file = Buffer.from('key,capacity\n\xe4,1', 'latin1');
    expect(await faults(file)).toMatchObject([{ line: 2, field: 'key' }]);
    expect(await read(file, { encoding: 'windows-1251' })).toMatchObject([{ key: 'д' }]);
  });
});

describe('numbers', () => {
  const column = (...cells: string[]) =>
    `key;capacity\n${cells.map((cell, index) => `k${index};${cell}`).join('\n')}`;
  const capacities = async (file: string, options?: CsvOptions) =>
    (await read(file, options)).map(({ capacity }) => capacity);

  it.each([
    '1200000',
    '+1200000',
    '1,200,000',
    '1.200.000',
    '1 200 000',
    '1\u202f200\u202f000',
    "1'200'000",
    '12,00,000',
    '1,200,000.00',
    '1.200.000,0',
    '1.2E+06',
    '1,2e6',
  ])('reads %s', async (cell) => expect(await capacities(column(cell))).toEqual([1_200_000]));

  it.each(['-1', '1.5', '0,5', '1,2,3', '1e13', 'NaN', 'Infinity', '0x10', '#N/A', '10%'])(
    'refuses %s',
    async (cell) => {
      expect(await faults(column(cell))).toMatchObject([{ line: 2, field: 'capacity' }]);
    },
  );

  it('names an ambiguous one, unless the file or the caller settles it', async () => {
    expect((await faults(column('1.000')))[0]!.message).toContain('could be 1 or 1000');
    expect(await capacities(column('1.000', '2.000.000'))).toEqual([1000, 2_000_000]);
    expect(await capacities(column('1.000', '2.00'))).toEqual([1, 2]);
    expect(await faults(column('1.000', '2.00', '3,00'))).toMatchObject([{ line: 2 }]);
    expect(await capacities(column('1.000'), { decimal: 'comma' })).toEqual([1000]);
    expect(await capacities('key,capacity\nk,"1,000"')).toEqual([1000]);
  });

  it.each([
    ['1 Minute', '1 Minute'],
    ['hour', '1 hour'],
    ['0:01:30', '90s'],
  ])('reads the period %s', async (cell, per) => {
    expect(await read(`key,per\nk,${cell}`)).toMatchObject([{ per }]);
  });
});

describe('dates', () => {
  const column = (...cells: string[]) =>
    `key;Expires at\n${cells.map((cell, index) => `k${index};${cell}`).join('\n')}`;
  const ends = async (file: string, options?: CsvOptions) =>
    (await read(file, options)).map(({ expiresAt }) => expiresAt);

  it.each([
    '2091-02-28',
    '2091/2/28',
    '20910228',
    '28.02.2091',
    '28/02/91',
    '2/28/2091',
    '28-Feb-91',
    '28 February 2091',
    'Feb 28, 2091',
    'Wednesday, February 28th, 2091',
    '2/28/2091 12:00 AM',
  ])('reads the day %s', async (cell) =>
    expect(await ends(column(cell))).toEqual(['2091-02-28T00:00:00.000Z']),
  );

  it.each([
    '2091-02-28T17:05:00Z',
    '2091-02-28 17:05',
    '2091-02-28 18:05:00+01',
    '2091-02-28T12:05:00.000-0500',
    '2/28/2091 5:05:00 PM',
    'Wed, 28 Feb 2091 17:05:00 GMT',
    '28.02.2091 22:35 UTC+5:30',
  ])('reads the moment %s', async (cell) =>
    expect(await ends(column(cell))).toEqual(['2091-02-28T17:05:00.000Z']),
  );

  it.each([
    '2091-02-30',
    '2091-02-30T00:00:00Z',
    '13/13/2091',
    '47880',
    'soon',
    '2091-02-28 25:00',
    '2091-02-28 10:00 CST',
  ])('refuses %s', async (cell) => {
    expect(await faults(column(cell))).toMatchObject([{ line: 2, field: 'expiresAt' }]);
  });

  it('names an ambiguous one, unless the file or the caller settles it', async () => {
    expect((await faults(column('01/02/2091')))[0]!.message).toContain(
      'could be 2091-02-01 or 2091-01-02',
    );
    expect((await ends(column('01/02/2091', '28/02/2091')))[0]).toBe('2091-02-01T00:00:00.000Z');
    expect(
      await ends(column('01/02/2091'), { dateOrder: 'mdy', timeZone: 'Europe/Berlin' }),
    ).toEqual(['2091-01-01T23:00:00.000Z']);
  });

  it('leaves out an override that has ended, and says so', async () => {
    const { tree, warnings } = await readOverrides(
      Buffer.from(column('2001-01-01T00:00:00Z')),
      policy,
    );
    expect([tree.size, warnings]).toMatchObject([0, [{ line: 2, field: 'expiresAt' }]]);
  });
});

describe('a bad file', () => {
  it('has each bad row listed by the line where it starts', async () => {
    const rows = [
      'Title',
      'key,capacity,plan,note',
      'a,1,,"two\r\nlines"',
      '',
      'b,x',
      ',1',
      'c,,gold',
      'a,2',
      'Total',
      'd,1,,one, two',
      'e,1,,"open',
      'f,1',
    ];
    expect((await faults(rows.join('\r\n'))).map(({ line, field }) => `${line} ${field}`)).toEqual([
      '6 capacity',
      '7 key',
      '8 plan',
      '9 key',
      '10 row',
      '11 row',
      '12 row',
    ]);
  });

  it.each([
    ['', 'is empty'],
    ['PK\x03\x04…', 'workbook'],
    ['customer,capacity\na,1', 'no header row'],
    ['key,capcity\na,1', 'could be meant as capacity'],
    ['key,capacity,Tier\na,1,PRO', 'could be meant as plan'],
    ['key,capacity,Until\na,1,"Feb 28, 2091"', 'could be meant as expiresAt'],
    ['key,capacity,Window\na,1,1m', 'could be meant as per'],
    ['key,capacity\na,1\nTotal,1', 'row of totals'],
    ['key,note,Notes\na,1,2', 'twice'],
    [`key,note\na,"${'x'.repeat(200_000)}`, 'is longer than'],
    [`key,note\na${','.repeat(200_000)}`, 'is longer than'],
  ])('is refused with its cause (%#)', async (file, cause) => {
    expect((await faults(file))[0]!.message).toContain(cause);
  });

  it('may have other columns when asked', async () => {
    expect(await read('id,key,capacity\n17,a,1', { ignoreUnknownColumns: true })).toMatchObject([
      { key: 'a' },
    ]);
  });

  it('stops at a thousand faults', async () => {
    expect(await faults(`key,capacity\n${'k,x\n'.repeat(100_000)}`)).toHaveLength(1000);
  });

  it('is either read or refused, whatever its bytes', async () => {
    const piece = fc.oneof(
      fc.constantFrom(
        ',',
        ';',
        '"',
        '\n',
        '\r',
        '1',
        '1.000',
        '1/2/91',
        'pro',
        'prefix',
        '1s',
        "'",
        'json:"',
      ),
      fc.string({ unit: 'binary', maxLength: 4 }),
    );
    const rows = fc
      .array(piece, { maxLength: 40, size: 'max' })
      .map((pieces) => Buffer.from(`key,match,capacity,per,plan,expiresAt\n${pieces.join('')}`));
    const property = fc.asyncProperty(
      fc.oneof(
        rows,
        fc.uint8Array().map((bytes) => Buffer.from(bytes)),
      ),
      async (file) => {
        await read(file).catch((error) => expect(error).toMatchObject({ status: 400 }));
      },
    );
    await fc.assert(property, { seed: SEED, numRuns: 250 });
  });
});

it('exports any text so that it cannot run, and imports back unchanged', async () => {
  const unit = fc.constantFrom(...'=+-@＝\'" ,;\t\r\n\0\ufeffaé😀', '\ud800', 'json:"', 'key');
  const anyText = fc.string({ unit, minLength: 1, maxLength: 8 });
  const overrides = fc.uniqueArray(fc.record({ key: anyText, note: anyText }), {
    selector: ({ key }) => key,
  });
  const property = fc.asyncProperty(overrides, async (rows) => {
    const written = rows
      .map((row): Override => ({ ...row, match: 'exact' }))
      .sort((a, b) => (a.key < b.key ? -1 : 1));
    const file = await text(writeOverrides([written]));
    expect(await read(file)).toEqual(written);
    const cells = [...parse(file, { bom: true }).flat(), ...file.split(/[;\t\r\n]/)];
    expect(cells.filter((cell) => /^[" ]*[=+\-@＝]/.test(cell))).toEqual([]);
  });
  await fc.assert(property, { seed: SEED, numRuns: 250 });
});
