import { describeAlertCondition, type AlertRule } from '@spillway/contracts';
import { Bell, BellOff, Pencil, Plus, Power, Trash2 } from 'lucide-react';
import type { ReactNode } from 'react';
import { api, withParams } from '../../../data/api';
import { useAction } from '../../../data/queries';
import { useCan } from '../../../data/session';
import { Button } from '../../../ui/button';
import { DataTable } from '../../../ui/data-table';
import { useOpenDialog } from '../../../ui/dialog-host';
import { formatList } from '../../../ui/format';
import { Link } from '../../../ui/link';
import { Menu } from '../../../ui/menu';
import { Panel } from '../../../ui/page';
import { EmptyState, Loaded } from '../../../ui/states';
import { useToast } from '../../../ui/toasts';
import { useConfirm } from '../../changes/use-confirm';
import { ManagedNotice } from '../../policies/managed';
import { SEVERITY_LABELS, StateBadge } from '../badges';
import { useChannels, useRules } from '../queries';
import { SilenceDialog } from '../silences/silence-dialog';
import { RuleDialog } from './rule-dialog';
import { inputOf } from './rule-draft';

export function RulesTab(): ReactNode {
  const open = useOpenDialog();
  const canEdit = useCan('operator');
  const channels = useChannels().data?.items ?? [];
  const told = ({ channelIds }: AlertRule): string =>
    channels
      .filter(({ id }) => channelIds.includes(id))
      .map(({ name }) => name)
      .join(', ');
  return (
    <Panel
      flush
      title="Rules"
      actions={
        canEdit && (
          <Button
            variant="primary"
            icon={Plus}
            onClick={() => open((close) => <RuleDialog onClose={close} />)}
          >
            New rule
          </Button>
        )
      }
    >
      <Loaded query={useRules()}>
        {({ items }) => (
          <DataTable
            label="Rules"
            rows={items}
            rowId={({ id }) => id}
            columns={[
              {
                header: 'Rule',
                grow: true,
                sortBy: ({ name }) => name,
                cell: (rule) => <RuleSummary rule={rule} />,
              },
              {
                header: 'State',
                sortBy: ({ status }) => -status.firing,
                cell: (rule) => <RuleState rule={rule} />,
              },
              {
                header: 'Severity',
                hideBelow: 'md',
                cell: ({ severity }) => SEVERITY_LABELS[severity],
              },
              {
                header: 'Tells',
                clip: true,
                hideBelow: 'md',
                cell: (rule) =>
                  rule.channelIds.length > 0 ? (
                    told(rule)
                  ) : (
                    <span className="text-muted">Console only</span>
                  ),
              },
              canEdit && {
                header: 'Actions',
                hideHeader: true,
                cell: (rule) => <RuleMenu rule={rule} />,
              },
            ]}
            empty={
              <EmptyState icon={Bell} title="No rules">
                Add one to hear when a key is often exhausted, or an instance is cut off.
              </EmptyState>
            }
          />
        )}
      </Loaded>
    </Panel>
  );
}

function RuleSummary({ rule }: { rule: AlertRule }): ReactNode {
  const { error, truncated } = rule.status;
  return (
    <div className="py-1 whitespace-normal wrap-anywhere">
      <p className="font-medium">{rule.name}</p>
      <p className="text-xs text-muted">{describeAlertCondition(rule)}</p>
      {error && <p className="text-xs text-danger">{error}</p>}
      {truncated && (
        <p className="text-xs text-warn">
          More keys meet it than a rule tracks. The worst are shown.
        </p>
      )}
    </div>
  );
}

function RuleState({ rule: { id, status } }: { rule: AlertRule }): ReactNode {
  const { state, noDataPolicies } = status;
  if (state === 'firing' || state === 'pending') {
    return (
      <Link href={withParams('/alerts/', { rule: id })}>
        <StateBadge state={state} count={status[state]} />
      </Link>
    );
  }
  return (
    <span
      title={
        noDataPolicies.length > 0 ? `Nothing reports on ${formatList(noDataPolicies)}` : undefined
      }
    >
      <StateBadge state={state} />
    </span>
  );
}

function RuleMenu({ rule }: { rule: AlertRule }): ReactNode {
  const open = useOpenDialog();
  const confirm = useConfirm();
  const toast = useToast();
  const path = `/alert-rules/${rule.id}`;
  const toggle = (): Promise<void> =>
    api.put(path, { body: { ...inputOf(rule), enabled: !rule.enabled }, basedOn: rule.version });
  const turnOn = useAction(toggle);
  const closing = 'Its open alerts close, and its channels are told so.';
  const notice = <ManagedNotice section="alertRules" name={rule.name} />;
  return (
    <Menu
      size="sm"
      label={`Actions for ${rule.name}`}
      items={[
        {
          label: 'Edit',
          icon: Pencil,
          onSelect: () => open((close) => <RuleDialog rule={rule} onClose={close} />),
        },
        {
          label: 'Silence',
          icon: BellOff,
          onSelect: () =>
            open((close) => <SilenceDialog initial={{ ruleId: rule.id }} onClose={close} />),
        },
        {
          label: rule.enabled ? 'Turn off' : 'Turn on',
          icon: Power,
          onSelect: () =>
            rule.enabled
              ? confirm({
                  title: `Turn off “${rule.name}”?`,
                  consequence: `${closing} Nothing is watched until it is turned on again.`,
                  notice,
                  submitLabel: 'Turn off',
                  run: toggle,
                })
              : turnOn.mutate(undefined, {
                  onError: (error) => toast({ title: 'Not turned on', detail: error.message }),
                }),
        },
        {
          label: 'Delete',
          icon: Trash2,
          danger: true,
          onSelect: () =>
            confirm({
              title: `Delete “${rule.name}”?`,
              consequence: `${closing} The rule can be brought back from the history.`,
              notice,
              submitLabel: 'Delete rule',
              run: () => api.delete(path),
            }),
        },
      ]}
    />
  );
}
