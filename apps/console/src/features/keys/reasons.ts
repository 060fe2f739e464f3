import { DELAYED, SHADOWED, type Cause, type RejectionReason } from '@spillway/contracts';

interface Wording {
  label: string;
  /** Follows "because". */
  meaning: string;
}

/** Each reason's name, and what it means to the caller. */
export const REASONS: Record<RejectionReason, Wording> = {
  exhausted: { label: 'Exhausted', meaning: 'the bucket had too few tokens' },
  'too-costly': { label: 'Too costly', meaning: 'the call cost more than the whole capacity' },
  blocked: { label: 'Blocked', meaning: 'the capacity was 0' },
  'queue-full': { label: 'Queue full', meaning: 'too many calls were already waiting' },
  deadline: {
    label: 'Deadline',
    meaning: 'the call’s turn would have come later than its longest wait',
  },
  concurrency: { label: 'Concurrency', meaning: 'too many of its calls were running at once' },
  paused: { label: 'Paused', meaning: 'a service had paused the key' },
  outage: { label: 'Outage', meaning: 'the server or its ledger was out of reach' },
};

const CAUSES = new Map<string, Wording>(
  Object.entries({
    ...REASONS,
    elsewhere: { label: 'Another limit', meaning: 'another limit of the same call rejected it' },
    other: { label: 'Other', meaning: 'of something that is not on record' },
    [DELAYED]: { label: 'Delayed', meaning: 'the bucket had too few tokens' },
    [SHADOWED]: { label: 'Shadow-rejected', meaning: 'the bucket had too few tokens' },
  }),
);

/** A newer SDK may report a reason that is not known here. */
const wordingOfReason = (reason: string): Wording =>
  CAUSES.get(reason) ?? {
    label: reason,
    meaning: `the instance gave the reason “${reason}”`,
  };

export function wordingOf({ reason, because }: Cause): Wording {
  const wording = wordingOfReason(reason);
  if (!because) return wording;
  const { label, meaning } = wordingOfReason(because);
  return { label: `${wording.label} (${label.toLowerCase()})`, meaning };
}
