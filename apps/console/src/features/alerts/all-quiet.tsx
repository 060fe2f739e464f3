import type { AlertRule } from '@spillway/contracts';
import { BellOff, CircleCheck, CircleDashed } from 'lucide-react';
import type { ReactNode } from 'react';
import { formatList } from '../../ui/format';
import { EmptyState, Loaded } from '../../ui/states';
import { useRules } from './queries';
import { rulesInWords } from './rules-in-words';

const MAX_NAMED = 3;

function someOf(names: string[]): string {
  const named = [...new Set(names)];
  return formatList(named.length > MAX_NAMED ? [...named.slice(0, MAX_NAMED), 'others'] : named);
}

function verdictOn(rules: AlertRule[], policy: string | undefined): ReactNode {
  const enabled = rules.filter(
    (rule) => rule.enabled && (!policy || (rule.policy ?? policy) === policy),
  );
  const watching = enabled.filter(({ kind }) => kind !== 'quota');
  if (watching.length === 0) {
    return (
      <EmptyState
        icon={BellOff}
        title={enabled.length > 0 ? 'No rule can fire' : 'No rule is watching'}
      >
        {enabled.length > 0 && `${rulesInWords(enabled)} `}
        Add a rule under Alerts, to hear when a key is often exhausted.
      </EmptyState>
    );
  }
  const stalled = watching.filter(
    ({ status }) => status.state === 'error' || status.state === 'unknown',
  );
  if (stalled.length > 0) {
    return (
      <EmptyState icon={CircleDashed} title="Not every rule has been evaluated">
        Waiting for {someOf(stalled.map(({ name }) => `“${name}”`))}. This normally takes a few
        seconds.
      </EmptyState>
    );
  }
  const unseen = watching
    .flatMap(({ status }) => status.noDataPolicies)
    .filter((name) => (policy ?? name) === name);
  if (watching.every(({ status }) => status.state === 'no-data') || (policy && unseen.length > 0)) {
    return (
      <EmptyState icon={CircleDashed} title="No data to judge by">
        No instance {policy ? 'that uses this policy ' : ''}is connected and no call has come
        lately, so nothing is known to be healthy. If you expect calls, see whether instances are
        lost.
      </EmptyState>
    );
  }
  return (
    <EmptyState icon={CircleCheck} title="Nothing is firing">
      {rulesInWords(enabled)}
      {unseen.length > 0 && ` Nothing reports on ${someOf(unseen)}.`}
    </EmptyState>
  );
}

/** In place of an empty list of alerts, which by itself does not mean that all is well. */
export function AllQuiet({ policy, ruleId }: { policy?: string; ruleId?: string }): ReactNode {
  return (
    <Loaded query={useRules()}>
      {({ items }) =>
        verdictOn(
          items.filter(({ id }) => (ruleId ?? id) === id),
          policy,
        )
      }
    </Loaded>
  );
}
