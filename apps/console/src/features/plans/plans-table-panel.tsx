import { limitInBrief, type ChangeDiff, type PlansTable } from '@spillway/contracts';
import { Plus } from 'lucide-react';
import type { ReactNode } from 'react';
import { withParams } from '../../data/api';
import { useCan } from '../../data/session';
import { useUnsaved } from '../../data/unsaved';
import { Button } from '../../ui/button';
import { useOpenDialog } from '../../ui/dialog-host';
import { plural } from '../../ui/format';
import { Link } from '../../ui/link';
import { Panel } from '../../ui/page';
import { SaveRefused } from '../changes/change-preview';
import { useLivePreview } from '../changes/use-preview';
import { PolicyLink } from '../keys/key-links';
import { PlanCellDialog, type PlanEdit } from './plan-cell-dialog';
import { ReviewPlansDialog } from './review-plans-dialog';

type Plan = PlansTable['plans'][number];
type Place = Pick<PlanEdit, 'policy' | 'plan'>;

const isAt =
  (place: Place) =>
  (other: Place): boolean =>
    other.policy === place.policy && other.plan === place.plan;

/** From the smallest to the largest, and then those that are only being added. */
function columnsOf({ policies, plans }: PlansTable, edits: PlanEdit[]): Plan[] {
  const own = new Map(policies.map(({ name, limit }) => [name, limit.capacity || 1]));
  const sizeOf = ({ limits }: Plan): number =>
    limits.reduce((sum, { policy, limit }) => sum + limit.capacity / own.get(policy)! - 1, 0);
  const added = new Set(edits.map(({ plan }) => plan));
  for (const { name } of plans) added.delete(name);
  return [
    ...plans.toSorted((a, b) => sizeOf(a) - sizeOf(b)),
    ...[...added].map((name) => ({ name, customers: 0, limits: [] })),
  ];
}

interface CellProps {
  saved: Plan['limits'][number] | undefined;
  edit: PlanEdit | undefined;
  /** The dry run of all the edits, once it is in. */
  diff: ChangeDiff | undefined;
  customers: number;
}

function CellWords({ saved, edit, diff, customers }: CellProps): ReactNode {
  const now = saved ? limitInBrief(saved.limit) : 'The policy’s own';
  if (!edit) return <span className={saved ? undefined : 'text-muted'}>{now}</span>;
  const effect = diff?.change.effects.find(
    ({ policy, subject, name }) => subject === 'plan' && isAt(edit)({ policy, plan: name }),
  );
  const after = effect?.after?.phases[0]!.limit;
  return (
    <>
      <del className="block text-xs text-muted">{now}</del>{' '}
      <ins className="block font-medium text-accent no-underline">
        {after ? limitInBrief(after) : diff ? 'The same limit' : 'Edited'}
      </ins>{' '}
      {after && (
        <span className="block text-xs text-muted">
          for {plural(effect.customers ?? customers, 'customer')}
        </span>
      )}
    </>
  );
}

export function PlansTablePanel({ table }: { table: PlansTable }): ReactNode {
  const open = useOpenDialog();
  const canEdit = useCan('operator');
  const [unsaved, setEdits] = useUnsaved<PlanEdit[]>('plans');
  const edits = (canEdit && unsaved) || [];
  const { preview, ready } = useLivePreview<ChangeDiff>(
    '/plans',
    edits.length > 0 ? { edits } : undefined,
    {
      method: 'patch',
    },
  );
  const plans = columnsOf(table, edits);
  const stage = (edit: PlanEdit): void =>
    setEdits([...edits.filter((other) => !isAt(edit)(other)), edit]);
  const editCell = (cell?: PlanEdit): void =>
    open((close) => (
      <PlanCellDialog table={{ ...table, plans }} cell={cell} onStage={stage} onClose={close} />
    ));
  const review = (): void =>
    open((close) => (
      <ReviewPlansDialog edits={edits} onSaved={() => setEdits(null)} onClose={close} />
    ));

  function cellOf(policy: string, { name: plan, limits, customers }: Plan): ReactNode {
    const saved = limits.find((limit) => limit.policy === policy);
    const edit = edits.find(isAt({ policy, plan }));
    const words = (
      <CellWords {...{ saved, edit, customers }} diff={ready ? preview.data : undefined} />
    );
    if (!canEdit) return <div className="px-3 py-2">{words}</div>;
    return (
      <button
        type="button"
        title={`Edit plan ${plan} in ${policy}`}
        className={`w-full px-3 py-2 text-left -outline-offset-2 hover:bg-sunken ${edit ? 'bg-accent/5' : ''}`}
        onClick={() => editCell(edit ?? { policy, plan, fields: saved?.fields ?? null })}
      >
        {words}
      </button>
    );
  }

  return (
    <Panel
      flush
      title="Plans by policy"
      hint={canEdit && 'Choose a cell to edit it. Your edits are saved as one change.'}
      actions={
        canEdit && (
          <Button icon={Plus} onClick={() => editCell()}>
            Add plan
          </Button>
        )
      }
    >
      <div
        role="group"
        aria-label="Plans by policy"
        tabIndex={0}
        className="overflow-x-auto -outline-offset-2"
      >
        <table className="w-full text-left whitespace-nowrap">
          <thead>
            <tr className="align-top *:px-3 *:py-2">
              <th className="sticky left-0 bg-surface pl-4! text-xs font-medium text-muted">
                Policy
              </th>
              <th className="font-semibold">
                No plan{' '}
                <span className="block text-xs font-normal text-muted">
                  {plural(table.customersWithoutPlan, 'customer')}
                </span>
              </th>
              {plans.map(({ name, customers }) => (
                <th key={name} className="font-semibold">
                  {name}{' '}
                  <Link
                    href={withParams('/customers/', { plan: name })}
                    className="link block w-fit text-xs font-normal"
                  >
                    {plural(customers, 'customer')}
                  </Link>
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {table.policies.map(({ name, limit }) => (
              <tr key={name} className="border-t">
                <th
                  scope="row"
                  className="sticky left-0 max-w-40 truncate bg-surface py-2 pr-3 pl-4"
                >
                  <PolicyLink name={name} />
                </th>
                <td className="px-3 py-2">{limitInBrief(limit)}</td>
                {plans.map((plan) => (
                  <td key={plan.name}>{cellOf(name, plan)}</td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      {edits.length > 0 && (
        <div className="flex flex-col gap-2 border-t px-4 py-2.5">
          {preview.error && <SaveRefused error={preview.error} />}
          <div className="flex items-center gap-2">
            <Button variant="primary" onClick={review}>
              Review and save
            </Button>
            <Button onClick={() => setEdits(null)}>Discard</Button>
            <span className="text-muted">{plural(edits.length, 'unsaved edit')}</span>
          </div>
        </div>
      )}
    </Panel>
  );
}
