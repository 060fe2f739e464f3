import type { Policy, PolicyPauses } from '@spillway/contracts';
import type { ReactNode } from 'react';
import { useApi } from '../../data/queries';
import { policyPath } from '../../data/routes';
import { formatCount, formatTime, plural } from '../../ui/format';
import { Notice } from '../../ui/notice';
import { useClock } from '../../ui/time';
import { KeyLink } from '../keys/key-links';
import { ParentStops } from '../keys/parent-stops';
import { useParents } from '../keys/use-parents';

const MAX_NAMED = 3;

/** What stops a policy's calls whatever their tokens: paused keys, and a paused or blocked parent. */
export function PolicyStops({ policy }: { policy: Policy }): ReactNode {
  return (
    <>
      <PausedKeys policy={policy} />
      <ParentStops parents={useParents(policy)} />
    </>
  );
}

function PausedKeys({ policy }: { policy: Policy }): ReactNode {
  const { items = [], total = 0 } =
    useApi<PolicyPauses>(policyPath(policy.name, '/pauses'), undefined, {
      topics: ['usage', 'policies'],
    }).data ?? {};
  // Nothing is announced when a pause runs out.
  const ended = useClock((nowMs) => items.filter(({ until }) => Date.parse(until) <= nowMs).length);
  const listed = items.slice(0, items.length - ended);
  const count = ended > 0 ? listed.length : total;
  if (count === 0) return null;
  return (
    <Notice tone="warn" title={`${plural(count, 'key is', 'keys are')} paused`}>
      <ul className="[&_a]:underline">
        {listed.slice(0, MAX_NAMED).map(({ key, until }) => (
          <li key={key}>
            <KeyLink policy={policy.name} keyName={key} />, until {formatTime(until)}
          </li>
        ))}
        {count > MAX_NAMED && <li>and {formatCount(count - MAX_NAMED)} more</li>}
      </ul>
      {policy.mode !== 'enforce' && 'The policy does not enforce, so calls still pass.'}
    </Notice>
  );
}
