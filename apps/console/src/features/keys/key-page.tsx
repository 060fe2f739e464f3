'use client';

import { Activity, Ban, KeyRound } from 'lucide-react';
import type { ReactNode } from 'react';
import { withParams } from '../../data/api';
import { useRange } from '../../data/range';
import { customerHref, policyHref } from '../../data/routes';
import { Badge } from '../../ui/badge';
import { LinkButton } from '../../ui/button';
import { useOpenDialog } from '../../ui/dialog-host';
import { KeyText } from '../../ui/key-text';
import { Link } from '../../ui/link';
import { Columns, Page, Panel } from '../../ui/page';
import { EmptyState, Loaded } from '../../ui/states';
import { useUrlState } from '../../ui/url-state';
import { FiringAlertsPanel } from '../alerts/firing-alerts-panel';
import { ChangeList } from '../changes/change-list';
import { keyHistoryOf } from '../changes/key-history';
import { IfPolicyExists } from '../policies/if-policy-exists';
import { PolicyBadges } from '../policies/policy-badges';
import { usePolicy } from '../policies/use-policy';
import { DiagnosisPanel } from '../tuning/diagnosis-panel';
import { RangeControls } from '../usage/range-controls';
import { NotKeptNotice, spanHint } from '../usage/span';
import { TrafficTotals, callsOf, unlessUncounted } from '../usage/traffic-panel';
import { useChangeMarkers, useUsage } from '../usage/use-usage';
import { BalancePanel } from './balance-panel';
import { DemandChart } from './demand-chart';
import { KeyActions } from './key-actions';
import { KeyLimitDialog, presetOf } from './key-limit-dialog';
import { LimitLayers } from './limit-layers';
import { useKeyLimits, type KeyRef } from './look-up-key';
import { ParentStops } from './parent-stops';
import { PauseNotice } from './pause-notice';
import { RejectionsPanel } from './rejections-panel';
import { useParents } from './use-parents';
import { WhyRejected } from './why-rejected';

export function KeyPage(): ReactNode {
  const [{ policy, key }] = useUrlState({ policy: '', key: '' });
  if (key === '') return <NoKey policy={policy} />;
  return (
    <IfPolicyExists key={`${policy}/${key}`} name={policy}>
      <KeyView policy={policy} keyName={key} />
    </IfPolicyExists>
  );
}

function NoKey({ policy }: { policy: string }): ReactNode {
  return (
    <Page title="No key chosen">
      <EmptyState
        icon={KeyRound}
        title="This address names no key"
        action={
          <LinkButton href={policy ? policyHref(policy) : '/policies/'}>
            {policy ? `Keys of ${policy}` : 'All policies'}
          </LinkButton>
        }
      >
        Choose one from a policy’s list of keys, or search for it.
      </EmptyState>
    </Page>
  );
}

function KeyView({ policy: name, keyName }: KeyRef): ReactNode {
  const open = useOpenDialog();
  const { params, fixed } = useRange();
  const policy = usePolicy(name).data;
  const markers = useChangeMarkers(name, keyName, policy?.perCustomer);
  // "Since the last change" runs until now, so it is for pages that do too.
  const changedAtMs =
    fixed || markers.length === 0 ? undefined : Math.max(...markers.map(({ atMs }) => atMs));
  const usage = useUsage(name, keyName, changedAtMs);
  const lookup = useKeyLimits({ policy: name, keyName });
  const limits = lookup.data;
  const storedKey = limits?.key ?? keyName;
  const target = { policy: name, keyName: storedKey };
  const parents = useParents(limits && policy, limits?.refusingKeys);

  return (
    <Page
      title={`${storedKey} in ${name}`}
      heading={<KeyText value={storedKey} />}
      parents={[
        { label: 'Policies', href: withParams('/policies/', params) },
        { label: name, href: policyHref(name, params) },
      ]}
      badges={
        <>
          {limits?.customer && (
            <Link href={customerHref(limits.customer.id, params)} className="link text-sm">
              {limits.customer.name || 'Its customer page'}
            </Link>
          )}
          {limits?.blocked && (
            <Badge tone="danger" icon={Ban}>
              {policy && policy.mode !== 'enforce' ? 'Blocked, not enforced' : 'Blocked'}
            </Badge>
          )}
          {policy && <PolicyBadges policy={policy} />}
        </>
      }
      actions={
        <>
          <RangeControls />
          {policy && limits && (
            <KeyActions
              policy={policy}
              lookup={limits}
              target={target}
              causes={usage.data?.causes ?? []}
            />
          )}
        </>
      }
    >
      {policy && <PauseNotice {...target} isEnforced={policy.mode === 'enforce'} />}
      <ParentStops parents={parents} />
      <NotKeptNotice range={usage.data} />
      {usage.data && (
        <WhyRejected
          usage={usage.data}
          limitNow={limits?.limit}
          waits={policy?.whenEmpty === 'wait'}
          changedAtMs={usage.isPlaceholderData ? undefined : changedAtMs}
        />
      )}
      <Columns
        aside={
          <>
            <Panel title="Limit" hint="As it is now" className="max-xl:-order-1">
              <Loaded query={lookup}>
                {(found) => policy && <LimitLayers policy={policy} lookup={found} />}
              </Loaded>
            </Panel>
            <BalancePanel
              {...target}
              callerPlan={limits?.callerPlan}
              definition={policy}
              parents={parents}
            />
            {usage.data && <RejectionsPanel usage={usage.data} limitNow={limits?.limit} />}
            <FiringAlertsPanel policy={name} alertKey={storedKey} />
          </>
        }
      >
        <Panel title="Demand against the limit" hint={spanHint(usage.data)}>
          <Loaded query={usage}>
            {(figures) => (
              <>
                {callsOf(figures.totals) === 0 ? (
                  unlessUncounted(
                    figures,
                    <EmptyState icon={Activity} title="No calls from this key in this range">
                      Choose a longer range, or check the spelling: keys are case-sensitive.
                    </EmptyState>,
                  )
                ) : (
                  <>
                    <TrafficTotals totals={figures.totals} withTokens />
                    <DemandChart usage={figures} limit={limits?.limit} markers={markers} />
                  </>
                )}
                {figures.folded && (
                  <p className="mt-2 text-xs text-muted">
                    This policy had more keys than are kept, so these figures are lower bounds.
                  </p>
                )}
              </>
            )}
          </Loaded>
        </Panel>
        <DiagnosisPanel
          {...target}
          lookup={limits}
          onUse={(limit) =>
            open((close) => <KeyLimitDialog {...target} preset={presetOf(limit)} onClose={close} />)
          }
        />
        <Panel flush title="History" className="max-xl:order-1">
          {policy && (
            <ChangeList
              {...keyHistoryOf(policy, storedKey)}
              emptyHint="Raise, block or refill this key, and it shows here."
            />
          )}
        </Panel>
      </Columns>
    </Page>
  );
}
