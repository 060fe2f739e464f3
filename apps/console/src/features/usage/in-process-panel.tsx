import type { AskReason, UsageSources } from '@spillway/contracts';
import type { ReactNode } from 'react';
import { formatCount, formatShare, plural } from '../../ui/format';
import { Meter } from '../../ui/meter';
import { Panel } from '../../ui/page';
import { Loaded } from '../../ui/states';
import { spanHint } from './span';
import { useSources } from './use-usage';

const MAX_SERVICES = 5;

interface Wording {
  label: string;
  meaning: string;
}

const ASK_REASONS: Record<AskReason | 'other', Wording> = {
  quota: { label: 'A quota', meaning: 'Limits that do not refill always ask first.' },
  smallLimit: {
    label: 'A small limit',
    meaning: 'The capacity is too small to share out among the instances. A larger one would help.',
  },
  nearLimit: {
    label: 'Near the limit',
    meaning: 'The key had used over half its capacity, or calls were waiting for it.',
  },
  burst: {
    label: 'A burst',
    meaning: 'The calls cost more at once than one instance may admit unasked.',
  },
  overload: {
    label: 'Overload',
    meaning: 'Too many keys were near their limits, or the server was lagging.',
  },
  noAllowance: {
    label: 'No allowance',
    meaning: 'The call came through /check, or its instance had only just connected.',
  },
  slot: {
    label: 'A slot',
    meaning: 'Calls at once are capped across the fleet, so each call asks for its slot.',
  },
  otherLimit: {
    label: 'Another limit',
    meaning: 'A parent, a child or another limit of the same call had to ask.',
  },
  other: { label: 'Not recorded', meaning: 'The instance did not say why.' },
};

const wordingOf = (reason: string): Wording =>
  Object.hasOwn(ASK_REASONS, reason)
    ? ASK_REASONS[reason as AskReason]
    : { label: reason, meaning: 'A reason that a newer SDK reported.' };

/** The share of a policy's calls that cost no round trip, and why the rest did. */
export function InProcessPanel({ policy }: { policy: string }): ReactNode {
  const query = useSources(policy);
  return (
    <Panel title="Decided in process" hint={spanHint(query.data)}>
      <Loaded query={query}>{(sources) => <InProcess {...sources} />}</Loaded>
    </Panel>
  );
}

function InProcess({ totals, services }: UsageSources): ReactNode {
  const { inProcessShare, decisions, remoteDecisions, outageDecisions, askedBecause } = totals;
  if (inProcessShare === null)
    return <p className="text-muted">No decisions are on record for this range.</p>;
  return (
    <>
      <p className="text-muted tabular-nums">
        <span className="text-xl font-semibold text-ink">{formatShare(inProcessShare)}</span> of{' '}
        {plural(decisions, 'decision')}
      </p>
      <Meter share={inProcessShare} className="mt-1.5 mb-3" />
      {services.length > 1 && (
        <ul aria-label="By service" className="mb-3">
          {services.slice(0, MAX_SERVICES).map(({ service, inProcessShare: share }) => (
            <li key={service} className="flex justify-between gap-3">
              <span className="truncate">{service}</span>
              <span className="tabular-nums">{share !== null && formatShare(share)}</span>
            </li>
          ))}
        </ul>
      )}
      <p className="text-muted">
        {remoteDecisions === 0
          ? 'None waited for the server.'
          : `${formatCount(remoteDecisions)} waited for the server:`}
      </p>
      <ul aria-label="Why calls asked the server" className="flex flex-col empty:hidden">
        {Object.entries(askedBecause)
          .sort(([, a], [, b]) => b - a)
          .map(([reason, count]) => (
            <li key={reason} className="mt-2">
              <p className="flex justify-between gap-3 wrap-anywhere">
                {wordingOf(reason).label}
                <span className="shrink-0 tabular-nums">{formatCount(count)}</span>
              </p>
              <p className="text-xs text-muted">{wordingOf(reason).meaning}</p>
            </li>
          ))}
      </ul>
      {outageDecisions > 0 && (
        <p className="mt-2 text-warn">
          {plural(outageDecisions, 'decision was', 'decisions were')} made in an outage, without the
          server.
        </p>
      )}
    </>
  );
}
