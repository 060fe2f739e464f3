import type { ManagedItem, Page } from '@spillway/contracts';
import { GitBranch } from 'lucide-react';
import type { ReactNode } from 'react';
import { useApi } from '../../data/queries';
import { Badge } from '../../ui/badge';
import { Diff } from '../../ui/diff';
import { Notice } from '../../ui/notice';
import { Ago } from '../../ui/time';

interface ManagedProps {
  section: 'policies' | 'alertRules';
  name: string;
}

function useManaged({ section, name }: ManagedProps): ManagedItem | undefined {
  const { data } = useApi<Page<ManagedItem>>(
    '/config/managed',
    { section, name },
    { topics: ['policies', 'audit'] },
  );
  return data?.items.find((item) => item.name === name);
}

export function ManagedBadge(props: ManagedProps): ReactNode {
  const managed = useManaged(props);
  if (!managed) return null;
  const hasDrifted = managed.fields.length > 0;
  return (
    <a href={managed.source} target="_blank" rel="noreferrer" className="flex">
      <Badge tone={hasDrifted ? 'warn' : 'neutral'} icon={GitBranch}>
        {hasDrifted ? 'differs from its file' : 'managed in git'}
      </Badge>
    </a>
  );
}

interface ManagedNoticeProps extends ManagedProps {
  /** Speaks of the policy's overrides, and only if the file lists them. */
  ofOverrides?: boolean;
}

/** Says, before anything is typed, that a file owns these fields. */
export function ManagedNotice({ ofOverrides, ...props }: ManagedNoticeProps): ReactNode {
  const managed = useManaged(props);
  if (!managed || (ofOverrides && !managed.managesOverrides)) return null;
  const { source, appliedAt, fields } = managed;
  const sideOf = (side: 'before' | 'after'): object =>
    Object.fromEntries(fields.map((change) => [change.field, change[side]]));
  return (
    <Notice
      tone="warn"
      title={ofOverrides ? 'A file owns the permanent overrides' : 'A file owns these fields'}
    >
      <p>
        Change them in{' '}
        <a className="link" href={source} target="_blank" rel="noreferrer">
          {source}
        </a>
        , last applied <Ago time={appliedAt} />. An edit here takes effect, and the next apply may
        undo it.
        {ofOverrides && ' Temporary overrides and blocks stay.'}
      </p>
      {!ofOverrides && fields.length > 0 && (
        <div className="mt-2 mb-1 max-w-2xl">
          <Diff before={sideOf('before')} after={sideOf('after')} sides={['In the file', 'Live']} />
        </div>
      )}
    </Notice>
  );
}
