import type { CoveredRange } from '@spillway/contracts';
import type { ReactNode } from 'react';
import { useRange } from '../../data/range';
import { Notice } from '../../ui/notice';
import { rangeInWords, timeInWords } from './span-words';

/** The span that a reply counted, which the server may have widened or cut short. */
export function Span({ of: range }: { of: CoveredRange | undefined }): ReactNode {
  const { fixed } = useRange();
  if (!range || range.from === range.to) return null;
  const words = fixed ? rangeInWords(range.from, range.to) : `Since ${timeInWords(range.from)}`;
  return <span data-span>{words}</span>;
}

/** A panel's hint: its span, and then whatever else it has to say. */
export function spanHint(range: CoveredRange | undefined, more?: string | false): ReactNode {
  if (!range || range.from === range.to) return undefined;
  return (
    <>
      <Span of={range} />
      {more && ` · ${more}`}
    </>
  );
}

export function NotKeptNotice({ range }: { range: CoveredRange | undefined }): ReactNode {
  if (!range?.keptFrom) return null;
  const keptFrom = timeInWords(range.keptFrom);
  return range.from === range.to ? (
    <Notice tone="warn" title="This range is no longer kept.">
      Usage is kept from {keptFrom} on. SPILLWAY_USAGE_DAYS sets for how long.
    </Notice>
  ) : (
    <Notice title={`Usage before ${keptFrom} is no longer kept.`}>
      The figures count the rest of the range.
    </Notice>
  );
}
