import { limitInBrief, UNTIL_LIFTED, type CustomerLimit, type Policy } from '@spillway/contracts';
import { Ban, CircleCheck, Droplets, Gauge, Pencil, TrendingUp } from 'lucide-react';
import type { ReactNode } from 'react';
import type { PagedQuery } from '../../data/queries';
import { useRange } from '../../data/range';
import { keyHref } from '../../data/routes';
import { Can, useCan } from '../../data/session';
import { Badge } from '../../ui/badge';
import { DataTable } from '../../ui/data-table';
import { useOpenDialog } from '../../ui/dialog-host';
import { formatCount, formatTime, shareOf } from '../../ui/format';
import { Link } from '../../ui/link';
import { Menu } from '../../ui/menu';
import { Meter } from '../../ui/meter';
import { Panel } from '../../ui/page';
import { EmptyState, Loaded } from '../../ui/states';
import { Ago } from '../../ui/time';
import { KeyActionDialog, type KeyAction } from '../keys/key-action-dialog';
import { KeyLimitDialog, raiseOf } from '../keys/key-limit-dialog';
import { useKeyLimits } from '../keys/look-up-key';
import { ParentStops } from '../keys/parent-stops';
import { useParents } from '../keys/use-parents';
import type { OverrideDraft } from '../overrides/override-draft';
import { usePolicy } from '../policies/use-policy';

type OfLimit = { id: string; limit: CustomerLimit };

function sourceInWords({ source, plan, schedule }: CustomerLimit): string {
  const { prefix, until } = schedule.phases[0]!;
  const from = {
    policy: 'The policy’s own',
    customer: `Its plan, ${plan}`,
    plan: `Plan ${plan}, as its callers say`,
    override: `${prefix === null ? 'An override' : `The override of ${prefix}…`}${plan ? ` to plan ${plan}` : ''}`,
  }[source];
  return until ? `${from}, until ${until === UNTIL_LIFTED ? 'lifted' : formatTime(until)}` : from;
}

/** A raise can outlive an upgrade, and then holds the customer below what it pays for. */
function NextLimit({ limit: { terms, schedule } }: Pick<OfLimit, 'limit'>): ReactNode {
  const next = schedule.phases[1];
  if (!next) return null;
  const holdsBack = terms.capacity > 0 && next.limit.capacity > terms.capacity;
  return (
    <p className={`text-xs ${holdsBack ? 'text-warn' : 'text-muted'}`}>
      Then {limitInBrief(next.limit)}
      {holdsBack && ', which is more'}
    </p>
  );
}

function Parents({ id, limit }: OfLimit): ReactNode {
  const policy = usePolicy(limit.policy).data;
  return policy?.parent && <StoppedParents id={id} policy={policy} />;
}

function StoppedParents({ id, policy }: { id: string; policy: Policy }): ReactNode {
  const limits = useKeyLimits({ policy: policy.name, keyName: id }).data;
  return <ParentStops brief parents={useParents(limits && policy, limits?.refusingKeys)} />;
}

function PolicyCell({ id, limit: { policy } }: OfLimit): ReactNode {
  const href = keyHref(policy, id, useRange().params);
  if (!useCan('viewer')) return <span className="font-medium">{policy}</span>;
  return (
    <Link href={href} className="font-medium hover:underline">
      {policy}
    </Link>
  );
}

function Left({
  limit: { limit, remaining, resetsAt, terms },
}: {
  limit: CustomerLimit;
}): ReactNode {
  if (remaining === null) return <span className="text-muted">Per instance</span>;
  return (
    <div className="py-0.5 sm:min-w-32">
      <p className="text-muted tabular-nums">
        <span className={remaining > 0 ? 'text-ink' : 'font-medium text-danger'}>
          {formatCount(remaining)}
        </span>{' '}
        of {formatCount(limit)}
      </p>
      <Meter share={shareOf(remaining, limit)} />
      {terms.resets && resetsAt && (
        <p className="mt-0.5 text-xs whitespace-normal text-muted">
          Resets <Ago time={resetsAt} />
        </p>
      )}
    </div>
  );
}

function Actions({ id, limit: { policy, terms, source, schedule } }: OfLimit): ReactNode {
  const open = useOpenDialog();
  const target = { policy, keyName: id };
  const edit = (preset?: Partial<OverrideDraft>) => (): void =>
    open((close) => <KeyLimitDialog {...target} preset={preset} onClose={close} />);
  const act = (action: KeyAction) => (): void =>
    open((close) => <KeyActionDialog {...target} action={action} onClose={close} />);
  const isBlocked = terms.capacity === 0;
  const isOwn = source === 'override' && schedule.phases[0]!.prefix === null;
  const hasOwnBlock = isBlocked && isOwn;
  return (
    <Menu
      size="sm"
      label={`Actions in ${policy}`}
      items={[
        !isBlocked && {
          label: 'Raise for an hour',
          icon: TrendingUp,
          onSelect: edit(raiseOf(terms, isOwn ? schedule.phases[1]?.limit : undefined)),
        },
        useCan('operator') && { label: 'Change limit', icon: Pencil, onSelect: edit() },
        { label: 'Refill now', icon: Droplets, onSelect: act('refill') },
        hasOwnBlock
          ? { label: 'Unblock', icon: CircleCheck, onSelect: act('unblock') }
          : { label: 'Block', icon: Ban, danger: true, onSelect: act('block') },
      ]}
    />
  );
}

export function CustomerLimitsPanel({
  id,
  query,
}: {
  id: string;
  query: PagedQuery<CustomerLimit>;
}): ReactNode {
  const canAct = useCan('support');
  return (
    <Panel flush title="Limits" hint="As they are now">
      <Loaded query={query}>
        {({ items }) => (
          <DataTable
            label="Limits"
            rows={items}
            rowId={({ policy }) => policy}
            more={query}
            columns={[
              {
                header: 'Policy',
                clip: true,
                cell: (limit) => <PolicyCell id={id} limit={limit} />,
              },
              {
                header: 'Limit',
                grow: true,
                cell: (limit) => (
                  <div className="whitespace-normal">
                    {limit.limit === 0 ? (
                      <Badge tone="danger">Blocked</Badge>
                    ) : (
                      limitInBrief(limit.terms)
                    )}
                    {limit.schedule.mode !== 'enforce' && (
                      <>
                        {' '}
                        <Badge tone="warn">not enforced</Badge>
                      </>
                    )}
                    {limit.pausedUntil && (
                      <>
                        {' '}
                        <Badge tone="warn">paused until {formatTime(limit.pausedUntil)}</Badge>
                      </>
                    )}
                    <p className="text-xs text-muted">{sourceInWords(limit)}</p>
                    <NextLimit limit={limit} />
                    <Can role="viewer">
                      <Parents id={id} limit={limit} />
                    </Can>
                  </div>
                ),
              },
              { header: 'Left', cell: (limit) => <Left limit={limit} /> },
              canAct && {
                header: 'Actions',
                hideHeader: true,
                cell: (limit) => <Actions id={id} limit={limit} />,
              },
            ]}
            empty={
              <EmptyState icon={Gauge} title="No policy uses customers">
                Tick “Keys are customers’ ids” in a policy’s editor, and its limit shows here.
              </EmptyState>
            }
          />
        )}
      </Loaded>
    </Panel>
  );
}
