'use client';

import type { ReactNode } from 'react';
import { Page, Panel } from '../../ui/page';
import { EmptyState } from '../../ui/states';
import { useUrlState } from '../../ui/url-state';
import { ChangeList } from '../changes/change-list';
import { AuditFilters, NO_FILTER } from './audit-filters';

/** A day in the address is one in the browser's time zone, as the times on the page are. */
function instantOf(day: string, time: string): string | undefined {
  const instant = new Date(`${day}T${time}`);
  return /^[12]\d{3}-/.test(day) && !Number.isNaN(instant.getTime())
    ? instant.toISOString()
    : undefined;
}

export function AuditPage(): ReactNode {
  const [filter, setFilter] = useUrlState(NO_FILTER);
  const { kind, action, policy, key, actor, entry, from, to } = filter;
  const id = entry.trim().replace(/^#/, '');
  return (
    <Page
      title="History"
      description="Who changed what, when and why. Open an entry to see its diff or roll it back."
    >
      <AuditFilters filter={filter} onChange={setFilter} />
      <Panel flush title="Changes">
        {/^([1-9]\d{0,14})?$/.test(id) ? (
          <ChangeList
            filter={{
              ...{ id, action, policy, key },
              subjectType: kind,
              actorSearch: actor.trim(),
              from: instantOf(from, '00:00'),
              to: instantOf(to, '23:59:59.999'),
            }}
            emptyHint={
              Object.values(filter).some(Boolean)
                ? 'None matches these filters. Clear one to see more.'
                : 'Change a limit, a rule or a token, and it shows here.'
            }
          />
        ) : (
          <EmptyState title="That is no entry number">Type one such as 42 or #42.</EmptyState>
        )}
      </Panel>
    </Page>
  );
}
