import {
  limitInBrief,
  limitInWords,
  unitOf,
  type Diagnosis,
  type KeyLookup,
  type OverrideView,
  type PartialLimit,
  type Verdict,
} from '@spillway/contracts';
import { Lightbulb } from 'lucide-react';
import type { ReactNode } from 'react';
import { useApi } from '../../data/queries';
import { useRange } from '../../data/range';
import { policyPath } from '../../data/routes';
import { Can } from '../../data/session';
import { Badge, type Tone } from '../../ui/badge';
import { Button } from '../../ui/button';
import { useOpenDialog } from '../../ui/dialog-host';
import { Select } from '../../ui/fields';
import { formatShare } from '../../ui/format';
import { Panel } from '../../ui/page';
import { Loaded } from '../../ui/states';
import { useUrlState } from '../../ui/url-state';
import { ChangeLimitButton, KeyLink } from '../keys/key-links';
import { RemoveOverridesDialog } from '../overrides/remove-overrides-dialog';
import { usePolicy } from '../policies/use-policy';
import { Span } from '../usage/span';
import { timeInWords } from '../usage/span-words';
import { BlindSpots } from './blind-spots';

const VERDICTS: Record<Verdict, { label: string; tone: Tone }> = {
  'no-data': { label: 'No traffic', tone: 'neutral' },
  healthy: { label: 'Limit fits', tone: 'good' },
  'burst-too-small': { label: 'Burst too small', tone: 'warn' },
  'rate-too-low': { label: 'Rate too low', tone: 'warn' },
  'quota-too-small': { label: 'Quota too small', tone: 'warn' },
  'override-too-low': { label: 'Override too low', tone: 'warn' },
  flood: { label: 'Flood', tone: 'danger' },
  blocked: { label: 'Blocked', tone: 'danger' },
  delayed: { label: 'Calls wait', tone: 'warn' },
  'limit-changed': { label: 'Limit has changed', tone: 'neutral' },
  elsewhere: { label: 'Another limit', tone: 'warn' },
  concurrency: { label: 'Too many at once', tone: 'warn' },
  outage: { label: 'Outage', tone: 'warn' },
  paused: { label: 'Paused', tone: 'warn' },
  'not-reproduced': { label: 'Not explained', tone: 'warn' },
};

export const VerdictBadge = ({ of: verdict }: { of: Verdict }): ReactNode => (
  <Badge tone={VERDICTS[verdict].tone}>{VERDICTS[verdict].label}</Badge>
);

const TARGETS = ['0', '0.001', '0.01', '0.05', '0.1'].map((value) => ({
  value,
  label: value === '0' ? 'None' : `${formatShare(Number(value))} of calls`,
}));

interface DiagnosisPanelProps {
  policy: string;
  keyName?: string;
  /** The key's limit as it is now. */
  lookup?: KeyLookup;
  /** Opens the suggestion for review. Nothing is saved yet. */
  onUse(limit: PartialLimit): void;
}

export function DiagnosisPanel({ policy, keyName, lookup, onUse }: DiagnosisPanelProps): ReactNode {
  const saved = usePolicy(policy).data;
  const { params, refresh } = useRange();
  const [{ target }, setUrl] = useUrlState({ target: '0.01' });
  const query = useApi<Diagnosis>(
    policyPath(policy, '/diagnosis'),
    {
      ...params,
      key: keyName,
      rejectionShare: target,
    },
    // A policy's diagnosis replays every key, so it is asked for seldom.
    { ...refresh, everyMs: refresh.everyMs * (keyName === undefined ? 30 : 5) },
  );
  const { data } = query;
  if (data && data.from === data.to) {
    return (
      <Panel title="Diagnosis">
        <p className="text-muted">
          {data.keptFrom
            ? `A diagnosis needs each second’s calls, which are kept only from ${timeInWords(data.keptFrom)} on.`
            : 'This range has not begun.'}
        </p>
      </Panel>
    );
  }
  return (
    <Panel
      title="Diagnosis"
      hint={data && <VerdictBadge of={data.verdict} />}
      actions={
        <span className="text-xs text-muted">
          <Span of={data} />
        </span>
      }
    >
      <Loaded query={query}>
        {({ summary, suggestion, verdict, keys, limits, blindSpots, keptFrom }) => (
          <div className="flex flex-col gap-2.5">
            <p>
              {summary}
              {keptFrom && (
                <span className="text-muted">
                  {' '}
                  This covers only the time since {timeInWords(keptFrom)}, as earlier calls are not
                  kept second by second.
                </span>
              )}
            </p>
            {verdict === 'override-too-low' &&
              !suggestion &&
              lookup?.override?.match === 'exact' && <RemoveOverride override={lookup.override} />}
            {suggestion && saved && (
              <div className="flex flex-wrap items-center gap-x-3 gap-y-2 rounded-md border bg-canvas px-3 py-2">
                <Lightbulb aria-hidden className="size-4 shrink-0 text-accent" />
                <p className="min-w-44 flex-1">
                  <span className="font-medium">
                    {limitInWords(
                      { ...(lookup?.limit ?? saved), ...suggestion.limit },
                      unitOf(saved),
                    )}
                  </span>
                  <span className="block text-xs text-muted">
                    {verdict === 'flood'
                      ? 'What admitting it would take. Blocking the key may be the better answer.'
                      : `The smallest limit that would have done: ${formatShare(suggestion.rejectionShare)} rejected.`}
                  </span>
                </p>
                <Can role={keyName === undefined ? 'operator' : 'support'}>
                  <Button
                    variant={verdict === 'flood' ? 'secondary' : 'primary'}
                    onClick={() => onUse(suggestion.limit)}
                  >
                    Review and apply
                  </Button>
                </Can>
              </div>
            )}
            {limits.some(({ source }) => source !== 'policy') && <Limits of={limits} />}
            {!['no-data', 'blocked'].includes(verdict) && (
              <label className="flex items-center gap-2 text-xs text-muted">
                Rejections to tolerate
                <span className="text-ink">
                  <Select
                    value={target}
                    onChange={(value) => setUrl({ target: value })}
                    options={TARGETS}
                  />
                </span>
              </label>
            )}
            {keys.length > 0 && (
              <ul aria-label="Most limited keys">
                {keys.slice(0, 4).map(({ key, verdict: keyVerdict }) => (
                  <li key={key} className="flex h-7 items-center gap-2">
                    <span className="flex-1 truncate">
                      <KeyLink policy={policy} keyName={key} />
                    </span>
                    <VerdictBadge of={keyVerdict} />
                    <ChangeLimitButton policy={policy} keyName={key} />
                  </li>
                ))}
              </ul>
            )}
            {suggestion && <BlindSpots of={blindSpots} />}
          </div>
        )}
      </Loaded>
    </Panel>
  );
}

function RemoveOverride({ override }: { override: OverrideView }): ReactNode {
  const open = useOpenDialog();
  const remove = (): void =>
    open((close) => <RemoveOverridesDialog overrides={[override]} onClose={close} />);
  return (
    <Can role={override.expiresAt ? 'support' : 'operator'}>
      <div>
        <Button variant="primary" onClick={remove}>
          Review and remove
        </Button>
      </div>
    </Can>
  );
}

/** A policy's own limit, its plans and its overrides, each with its verdict. */
function Limits({ of: limits }: { of: Diagnosis['limits'] }): ReactNode {
  return (
    <ul aria-label="Verdict on each limit" className="divide-y rounded-md border">
      {limits.map(({ source, plan, verdict, summary, suggestion }) => (
        <li key={`${source} ${plan}`} title={summary} className="px-3 py-1.5 wrap-anywhere">
          <p className="flex items-center justify-between gap-2">
            {{ policy: 'The policy’s own', plan: `Plan ${plan}`, override: 'Overrides' }[source]}
            <VerdictBadge of={verdict} />
          </p>
          {source === 'plan' && suggestion && (
            <p className="text-xs text-muted">
              {limitInBrief({ per: '1s', ...suggestion.limit })} would have done.
            </p>
          )}
        </li>
      ))}
    </ul>
  );
}
