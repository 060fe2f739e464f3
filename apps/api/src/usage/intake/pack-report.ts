import type { KeyUsage, Report, UsageFrame } from '@spillway/contracts';
import type { CatalogState } from '../../policies';
import { getOrAdd } from '../maps';
import { StatementEntries } from '../statements/statement-entries';
import { ByteWriter } from '../storage/bytes';
import { writeEntry } from '../storage/entries';
import type { Section } from '../storage/journal';
import { ALL_POLICIES, KEYS, OTHER_KEY, SOURCES, TOTALS, type Sheet } from '../storage/layout';
import { PAGE_BYTES } from '../storage/pages';
import * as t from '../storage/tally';
import type { KeptKeys } from './kept-keys';
import {
  tallyCounts,
  addKeyUsage,
  tallyPolicyCounts,
  noteCauses,
  noteForReplays,
  noteRefusers,
} from './tallying';

export interface ReportingInstance {
  id: string;
  service: string;
  host: string;
}

export interface PackedReport {
  /** Their seconds are still on the instance's clock. */
  sections: Section[];
  /** For the statements: every key of the per-customer policies. */
  stated: Section[];
  totals: Map<string, t.Tally>;
  foldedRows: number;
}

const row = t.newNotedTally();
const limitedKeys = new ByteWriter();
const otherKeys = new ByteWriter();

/** Packs a report as it arrives, so that its objects die young and only bytes wait for the commit. */
export function packReport(
  instance: ReportingInstance,
  report: Report,
  phaseMs: number,
  keptKeys: KeptKeys,
  catalog: CatalogState,
): PackedReport {
  const packed: PackedReport = { sections: [], stated: [], totals: new Map(), foldedRows: 0 };
  const label = JSON.stringify([instance.service, instance.host]);
  for (const frame of report.frames) {
    const { policy } = frame;
    const second = Math.floor(frame.atMs / 1000);
    const total = packKeys(frame, second, phaseMs, keptKeys.of(policy), catalog, packed);
    tallyPolicyCounts(total, frame, catalog);
    total[t.CAPACITY] = total[t.REPORTERS] = 0;
    packed.sections.push(
      sectionOf(TOTALS, ALL_POLICIES, second, policy, '', total),
      sectionOf(SOURCES, policy, second, instance.id, label, total),
    );
    t.addTally(getOrAdd(packed.totals, policy, t.newNotedTally), total);
  }
  return packed;
}

/** Says that a policy had a connected instance, so that its silence is a 0 and not a gap. */
export function presenceOf(policy: string, second: number): Section {
  return sectionOf(TOTALS, ALL_POLICIES, second, policy, '', t.newTally());
}

function sectionOf(
  sheet: Sheet,
  policy: string,
  second: number,
  key: string,
  label: string,
  tally: t.Tally,
): Section {
  writeEntry(otherKeys, key, label, tally);
  return {
    sheet,
    policy,
    second,
    limited: key === OTHER_KEY || t.limitedOf(tally) > 0,
    entries: otherKeys.take(),
  };
}

/** Returns the sum of the frame's calls. */
function packKeys(
  { policy, keys, other = {} }: UsageFrame,
  second: number,
  phaseMs: number,
  keeps: (key: string, weight: number) => boolean,
  catalog: CatalogState,
  packed: PackedReport,
): t.Tally {
  const total = tallyCounts(t.newNotedTally(), other);
  const folded = tallyCounts(t.newTally(), other);
  const current = catalog.get(policy)?.policy;
  const statement = current?.perCustomer ? new StatementEntries() : undefined;
  statement?.state(policy, second, OTHER_KEY, folded);
  const flush = (out: ByteWriter): void => {
    if (out.length === 0) return;
    packed.sections.push({
      sheet: KEYS,
      policy,
      second,
      limited: out === limitedKeys,
      entries: out.take(),
    });
  };

  for (const usage of keys) {
    addKeyUsage(total, usage);
    if (usage.refusers) noteRefusers(total, usage);
    // An instance that has yet to hear of `secretKeys` still sends keys as they are.
    const key = current?.secretKeys ? catalog.storedKey(policy, usage.key) : usage.key;
    const limited = limitedCallsOf(usage);
    const isKept = keeps(key, t.weightOf(limited, usage.admitted ?? 0));
    if (isKept || statement) addKeyUsage(t.clearTally(row), usage);
    statement?.state(policy, second, key, row);
    if (!isKept) {
      if (statement) t.addTally(folded, row);
      else addKeyUsage(folded, usage);
      packed.foldedRows++;
      continue;
    }
    noteForReplays(row, usage, phaseMs);
    if (limited > 0) noteCauses(row, usage, current, catalog);
    const out = limited > 0 ? limitedKeys : otherKeys;
    writeEntry(out, key, usage.plan ?? '', row);
    if (out.length >= PAGE_BYTES) flush(out);
  }
  flush(limitedKeys);
  flush(otherKeys);
  packed.stated.push(...(statement?.sections() ?? []));
  if (t.callsOf(folded) > 0)
    packed.sections.push(sectionOf(KEYS, policy, second, OTHER_KEY, '', folded));
  return total;
}

function limitedCallsOf(usage: KeyUsage): number {
  const { rejected, rejectedElsewhere = 0, waited = 0, shadowRejected = 0 } = usage;
  let calls = rejectedElsewhere + waited + shadowRejected;
  for (const reason in rejected) calls += rejected[reason]!;
  return calls;
}
