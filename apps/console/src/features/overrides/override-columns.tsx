import { limitInBrief, plural, resolveTerms, type OverrideView } from '@spillway/contracts';
import { Clock, Pencil, Trash2 } from 'lucide-react';
import type { ReactNode } from 'react';
import { Badge } from '../../ui/badge';
import { Button } from '../../ui/button';
import type { Column } from '../../ui/data-table';
import { useOpenDialog } from '../../ui/dialog-host';
import { KeyText } from '../../ui/key-text';
import { Ago } from '../../ui/time';
import { KeyLink, PolicyLink } from '../keys/key-links';
import { usePolicy } from '../policies/use-policy';
import { Expiry } from './expiry';
import { OverrideDialog } from './override-dialog';
import { draftOfOverride } from './override-draft';
import { RemoveOverridesDialog } from './remove-overrides-dialog';

export function overrideColumns(show: {
  policy: boolean;
  actions: boolean;
}): (Column<OverrideView> | false)[] {
  return [
    {
      header: 'Key',
      clip: true,
      cell: ({ policy, key, match }) =>
        match === 'exact' ? (
          <KeyLink policy={policy} keyName={key} />
        ) : (
          <span className="font-medium">
            <KeyText value={key} />… <Badge>prefix</Badge>
          </span>
        ),
    },
    show.policy && {
      header: 'Policy',
      hideBelow: 'sm',
      clip: true,
      cell: ({ policy }) => <PolicyLink muted name={policy} />,
    },
    { header: 'Limit', cell: (override) => <Limit override={override} /> },
    {
      header: 'Ends',
      hideBelow: 'sm',
      cell: ({ expiresAt }) =>
        expiresAt ? <Expiry at={expiresAt} /> : <span className="text-muted">never</span>,
    },
    {
      header: 'Note',
      grow: true,
      hideBelow: 'md',
      cell: ({ note }) => (
        <span title={note} className="text-muted">
          {note}
        </span>
      ),
    },
    {
      header: 'Changed',
      hideBelow: 'lg',
      cell: ({ updatedAt }) => (
        <span className="text-muted">
          <Ago time={updatedAt} />
        </span>
      ),
    },
    show.actions && {
      header: 'Actions',
      hideHeader: true,
      cell: (override) => <Actions override={override} />,
    },
  ];
}

function Limit({ override }: { override: OverrideView }): ReactNode {
  const policy = usePolicy(override.policy).data;
  const limit = policy && resolveTerms(policy, override);
  if (override.noteOnly) return <span className="text-muted">Only a note</span>;
  return (
    <span className="flex items-center gap-x-1.5 max-sm:flex-col max-sm:items-start max-sm:py-1">
      {limit?.capacity === 0 ? (
        <Badge tone="danger">Blocked</Badge>
      ) : (
        <span className="truncate @max-lg:max-w-[28cqw]">{limit && limitInBrief(limit)}</span>
      )}
      {override.plan && (
        <span className="flex @max-lg:hidden">
          <Badge>{override.plan}</Badge>
        </span>
      )}
      {override.covers && (
        <span className="text-muted @max-lg:hidden">
          over {plural(override.covers.length, 'other')}
        </span>
      )}
      {override.expiresAt && (
        // Where the column "Ends" has no room.
        <span className="flex items-center gap-1 text-xs text-muted sm:hidden">
          <Clock aria-hidden className="size-3" />
          ends <Expiry at={override.expiresAt} />
        </span>
      )}
    </span>
  );
}

function Actions({ override }: { override: OverrideView }): ReactNode {
  const open = useOpenDialog();
  const policy = usePolicy(override.policy).data;
  return (
    <span className="flex">
      <Button
        variant="ghost"
        size="sm"
        icon={Pencil}
        aria-label={`Edit ${override.key}`}
        disabled={!policy}
        onClick={() =>
          open((close) => (
            <OverrideDialog
              policy={policy!}
              initial={draftOfOverride(override)}
              edits={() => ({ override, shown: draftOfOverride(override) })}
              onClose={close}
            />
          ))
        }
      />
      <Button
        variant="ghost"
        size="sm"
        icon={Trash2}
        aria-label={`Remove ${override.key}`}
        onClick={() =>
          open((close) => <RemoveOverridesDialog overrides={[override]} onClose={close} />)
        }
      />
    </span>
  );
}
