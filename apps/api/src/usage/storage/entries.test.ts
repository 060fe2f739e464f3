import { ROUND_TRIP_BOUNDS_MS, WAIT_BOUNDS_MS } from '@spillway/contracts';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { ByteWriter } from './bytes';
import { beginEntry, Entries, writeCell, writeEntry } from './entries';
import { FORMAT, pack, unpack } from './format';
import { nameOfNote } from './notes';
import * as t from './tally';

const text = fc
  .array(fc.oneof(fc.nat(127), fc.nat(0xffff)), { maxLength: 512, size: 'medium' })
  .map((units) => String.fromCharCode(...units));
const tally = fc.array(fc.oneof(fc.constant(0), fc.nat(200), fc.maxSafeNat()), {
  minLength: t.COLUMNS,
  maxLength: t.COLUMNS,
});
const cell = fc.record({ second: fc.nat(59), tally, skipped: fc.boolean() });
const entry = fc.record({ key: text, label: text, cells: fc.array(cell, { maxLength: 4 }) });

it('reads back any text and any counts, whichever cells are stepped over', () => {
  const property = fc.property(fc.array(entry, { maxLength: 4 }), (written) => {
    const out = new ByteWriter();
    for (const { key, label, cells } of written) {
      const run = beginEntry(out, key, label);
      for (const { second, tally } of cells) writeCell(out, second, tally);
      out.endRun(run);
    }
    const entries = new Entries(out.view()).open(600, out.length);
    for (const { key, label, cells } of written) {
      expect([entries.next(), entries.key(), entries.label()]).toEqual([true, key, label]);
      for (const { second, tally, skipped } of cells) {
        expect([entries.nextCell(), entries.second]).toEqual([true, 600 + second]);
        if (!skipped) expect(entries.addTo(t.newTally())).toEqual(tally);
      }
      expect(entries.nextCell()).toBe(false);
    }
    expect(entries.next()).toBe(false);
  });
  fc.assert(property, { seed: 1 });
});

it('reads notes back, and steps over them where they are not wanted', () => {
  const notes = fc.uniqueArray(fc.tuple(text, fc.integer({ min: 1 })), {
    selector: ([name]) => name,
    maxLength: 5,
  });
  const property = fc.property(tally, notes, (counts, named) => {
    const out = new ByteWriter();
    const run = beginEntry(out, 'key', '');
    const noted = Object.assign([...counts], { notes: new Map(named) });
    for (const second of [0, 1, 2]) writeCell(out, second, noted);
    out.endRun(run);
    const entries = new Entries(out.view()).open(0, out.length);
    expect([entries.next(), entries.nextCell(), entries.nextCell()]).toEqual([true, true, true]);
    expect(entries.addTo(t.newTally())).toEqual(counts);
    expect([entries.nextCell(), entries.second]).toEqual([true, 2]);
    expect(entries.addTo(t.newNotedTally()).notes).toEqual(noted.notes);
  });
  fc.assert(property, { seed: 1 });
});

// Another histogram bucket would run into the next column, and needs a new format.
it('keeps the stored format', () => {
  expect(['exhausted', 'outage', 'paused'].map(t.rejectedColumn)).toEqual([19, 25, 68]);
  expect([t.WAITS, t.ROUND_TRIPS, t.EARLINESS, t.REJECTED_ELSEWHERE]).toEqual([26, 54, 66, 69]);
  expect(t.waitsOf(t.newTally())).toHaveLength(WAIT_BOUNDS_MS.length + 1);
  expect(t.roundTripsOf(t.newTally())).toHaveLength(ROUND_TRIP_BOUNDS_MS.length + 1);
  const limit = { capacity: 5, refill: 1, perMs: 1000, source: 'override', prefix: 'a' } as const;
  expect(nameOfNote({ kind: 'limit', reason: 'exhausted', limit })).toBe(
    '["limit","exhausted",5,1,1000,"override",null,null,null,null,"a"]',
  );
  const counts = t.newTally();
  counts[t.ADMITTED] = 300;
  counts[t.rejectedColumn('exhausted')] = 2;
  const out = new ByteWriter();
  writeEntry(out, 'aé', 'p', counts);
  expect(out.view().toString('hex')).toBe(
    '0361e901' + '0170' + '07' + '01' + '05ac02' + '1402' + '00',
  );
});

it('refuses bytes of a later format', () => {
  const packed = pack(Buffer.from('entries'));
  expect(unpack(packed).toString()).toBe('entries');
  expect(() => unpack({ ...packed, format: FORMAT + 1 })).toThrow('newer version of Spillway');
});

it('holds on to little more memory than a small page takes', () => {
  const pages = Array.from(
    { length: 1000 },
    (_, n) => pack(Buffer.from(`a page of key ${n}`)).data,
  );
  const held = [...new Set(pages.map(({ buffer }) => buffer))];
  expect(held.reduce((bytes, { byteLength }) => bytes + byteLength, 0)).toBeLessThan(200_000);
});
