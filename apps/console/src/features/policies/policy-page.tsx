'use client';

import { useState, type ReactNode } from 'react';
import { flushSync } from 'react-dom';
import { withParams } from '../../data/api';
import { useRange } from '../../data/range';
import { useCan } from '../../data/session';
import { Columns, Page, Panel } from '../../ui/page';
import { Loaded, Loading } from '../../ui/states';
import { Tabs } from '../../ui/tabs';
import { useUrlState } from '../../ui/url-state';
import { FiringAlertsPanel } from '../alerts/firing-alerts-panel';
import { ChangeList } from '../changes/change-list';
import { RolloutStatus } from '../changes/rollout-status';
import { typedLimit } from '../limits/limit-fields';
import { concurrencyInWords, policyInWords } from '../limits/wording';
import { OverridesPanel } from '../overrides/overrides-panel';
import { PolicyEditor } from '../policy-editor/policy-editor';
import { usePolicyDraft } from '../policy-editor/use-policy-draft';
import { DiagnosisPanel } from '../tuning/diagnosis-panel';
import { InProcessPanel } from '../usage/in-process-panel';
import { PrioritiesPanel } from '../usage/priorities-panel';
import { PauseButton, RangeControls } from '../usage/range-controls';
import { TrafficPanel } from '../usage/traffic-panel';
import { IfPolicyExists } from './if-policy-exists';
import { ManagedBadge } from './managed';
import { PlansPanel } from './plans-panel';
import { PolicyBadges } from './policy-badges';
import { PolicyKeysPanel } from './policy-keys-panel';
import { PolicyStops } from './policy-stops';
import { ServicesTab } from './services-tab';
import { UncappedServices } from './uncapped-services';
import { usePolicy } from './use-policy';

const TABS_WITHOUT_RANGE = ['overrides', 'history', 'edit'];

export function PolicyPage(): ReactNode {
  const [{ name }] = useUrlState({ name: '' });
  const [isDeleted, setDeleted] = useState(false);
  // Until the next page is there, nothing may ask for the policy any more.
  if (isDeleted) return <Loading />;
  return (
    <IfPolicyExists key={name} name={name}>
      <PolicyTabs name={name} onDeleted={() => flushSync(() => setDeleted(true))} />
    </IfPolicyExists>
  );
}

function PolicyTabs({ name, onDeleted }: { name: string; onDeleted(): void }): ReactNode {
  const query = usePolicy(name);
  const policy = query.data;
  const [{ tab }, setUrl] = useUrlState({ tab: '' });
  const editing = usePolicyDraft(name, policy);
  const editorLabel = useCan('operator') ? 'Edit' : 'Settings';

  const traffic = (
    <Columns
      aside={
        <>
          <DiagnosisPanel
            policy={name}
            onUse={(limit) => {
              editing.draft.set(typedLimit({ per: policy!.per, ...limit }));
              setUrl({ tab: 'edit' }, 'push');
            }}
          />
          <PrioritiesPanel policy={name} />
          <InProcessPanel policy={name} />
          {policy && <PlansPanel policy={policy} />}
          <FiringAlertsPanel policy={name} />
        </>
      }
    >
      {policy && <PolicyStops policy={policy} />}
      {policy && <UncappedServices policy={policy} saved={policy} />}
      <TrafficPanel policy={name} />
      <PolicyKeysPanel policy={name} />
    </Columns>
  );
  const history = (
    <Panel flush title="History" hint="Open a change to see its diff, or to roll it back.">
      <ChangeList filter={{ policy: name }} emptyHint="Edit the policy, and it shows here." />
    </Panel>
  );
  const editor = (
    <Loaded query={query}>
      {(saved) => <PolicyEditor policy={saved} editing={editing} onDeleted={onDeleted} />}
    </Loaded>
  );

  return (
    <Page
      title={name}
      parents={[{ label: 'Policies', href: withParams('/policies/', useRange().params) }]}
      badges={
        policy && (
          <>
            <PolicyBadges policy={policy} />
            <ManagedBadge section="policies" name={name} />
          </>
        )
      }
      description={
        <span className="flex flex-wrap gap-x-3">
          {policy && [policyInWords(policy), concurrencyInWords(policy)].filter(Boolean).join(' ')}
          <RolloutStatus policy={name} />
        </span>
      }
      actions={TABS_WITHOUT_RANGE.includes(tab) ? <PauseButton /> : <RangeControls />}
    >
      <Tabs
        label="Policy"
        tabs={[
          { id: 'traffic', label: 'Traffic', content: traffic },
          {
            id: 'overrides',
            label: 'Overrides',
            count: policy?.overrideCount,
            content: <OverridesPanel policy={name} />,
          },
          { id: 'services', label: 'Services', content: <ServicesTab policy={name} /> },
          { id: 'history', label: 'History', content: history },
          {
            id: 'edit',
            label: editing.isEdited ? `${editorLabel} (unsaved)` : editorLabel,
            content: editor,
          },
        ]}
      />
    </Page>
  );
}
