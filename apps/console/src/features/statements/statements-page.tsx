'use client';

import { gapsInWords, type Statement, type StatementItem } from '@spillway/contracts';
import { CircleCheck, Download, ReceiptText, X } from 'lucide-react';
import { useState, type ReactNode } from 'react';
import { apiUrl, withParams } from '../../data/api';
import { useApiPages } from '../../data/queries';
import { Badge } from '../../ui/badge';
import { Button, LinkButton } from '../../ui/button';
import { DataTable } from '../../ui/data-table';
import { Input, SearchInput, Select } from '../../ui/fields';
import { Link } from '../../ui/link';
import { Notice } from '../../ui/notice';
import { Page, Panel } from '../../ui/page';
import { ShortKey } from '../../ui/short-key';
import { EmptyState, Loaded } from '../../ui/states';
import { useUrlState } from '../../ui/url-state';
import { Count } from '../usage/count';
import { monthsBack, periodsInWords } from './period-words';

const MONTHS_OFFERED = 14;
const DAYS = 'days';

export function StatementsPage(): ReactNode {
  const [url, setUrl] = useUrlState({ month: '', from: '', to: '', customer: '', policy: '' });
  const params = Object.fromEntries(Object.entries(url).filter(([, value]) => value !== ''));
  const query = useApiPages<StatementItem, Statement>(
    '/statements',
    { ...params, limit: 100 },
    { topics: ['usage', 'policies'], everyMs: 30_000 },
  );
  const statement = query.error ? undefined : query.data;
  return (
    <Page
      title="Statements"
      description="Exact totals for each key of the per-customer policies."
      actions={
        <>
          <PeriodControls {...url} onChange={setUrl} />
          <LinkButton
            download
            icon={Download}
            href={apiUrl('/statements', { ...params, format: 'csv' })}
          >
            Download CSV
          </LinkButton>
        </>
      }
    >
      {statement && !statement.complete && (
        <Notice tone="warn" title="This statement is not complete.">
          {gapsInWords(statement.missing).map((gap) => (
            <p key={gap}>{gap}</p>
          ))}
        </Notice>
      )}
      <Panel
        flush
        title={url.customer ? 'One customer' : 'All customers'}
        hint={statement && statement.periods.length > 0 && <Period of={statement} />}
        actions={
          <>
            {url.policy && (
              <Button icon={X} title="Show every policy" onClick={() => setUrl({ policy: '' })}>
                {url.policy}
              </Button>
            )}
            {statement && statement.periods.length > 1 && (
              <Select
                aria-label="Policy"
                value=""
                onChange={(policy) => setUrl({ policy })}
                options={['', ...statement.periods.map(({ policy }) => policy)].map((value) => ({
                  value,
                  label: value || 'Every policy',
                }))}
              />
            )}
            <SearchInput
              label="Customer’s whole id"
              value={url.customer}
              onChange={(customer) => setUrl({ customer })}
            />
          </>
        }
      >
        <Loaded query={query}>
          {({ items, periods }) => (
            <DataTable
              label="Statement"
              rows={items}
              rowId={({ policy, key }) => `${policy}/${key}`}
              more={query}
              empty={<NoItems hasPolicies={periods.length > 0} />}
              columns={[
                {
                  header: 'Customer',
                  grow: true,
                  cell: ({ key, name }) => (
                    <Link
                      href={withParams('/statements/', { ...params, customer: key })}
                      className="hover:underline"
                    >
                      {name !== null && <span className="font-medium">{name} </span>}
                      <span className={name === null ? 'font-medium' : 'text-muted'}>
                        <ShortKey value={key} />
                      </span>
                    </Link>
                  ),
                },
                { header: 'Policy', clip: true, cell: ({ policy }) => policy },
                { header: 'Admitted', numeric: true, cell: (item) => <Count of={item.admitted} /> },
                {
                  header: 'Tokens',
                  numeric: true,
                  cell: (item) => <Count of={item.admittedTokens} />,
                },
                {
                  header: 'Rejected',
                  numeric: true,
                  cell: (item) => <Count of={item.rejected} loud />,
                },
              ]}
            />
          )}
        </Loaded>
      </Panel>
    </Page>
  );
}

type PeriodChoice = Record<'month' | 'from' | 'to', string>;

interface PeriodControlsProps extends PeriodChoice {
  customer: string;
  onChange(choice: Partial<PeriodChoice>): void;
}

function PeriodControls({ month, from, to, customer, onChange }: PeriodControlsProps): ReactNode {
  const [months] = useState(() => monthsBack(MONTHS_OFFERED, Date.now()));
  const options = [
    { value: '', label: customer ? 'Present period' : 'This month' },
    ...months,
    ...(month && !months.some(({ value }) => value === month)
      ? [{ value: month, label: month }]
      : []),
    { value: DAYS, label: 'Other days…' },
  ];
  const choose = (value: string): void =>
    onChange(
      value === DAYS
        ? { month: '', from: `${month || months[0]!.value}-01`, to: '' }
        : { month: value, from: '', to: '' },
    );
  return (
    <>
      <Select aria-label="Period" value={from ? DAYS : month} onChange={choose} options={options} />
      {from && (
        <>
          <Input
            type="date"
            aria-label="First day"
            defaultValue={from}
            onChange={({ target }) => target.value >= '1970' && onChange({ from: target.value })}
          />
          <Input
            type="date"
            aria-label="Last day"
            defaultValue={to}
            onChange={({ target }) => onChange({ to: target.value >= '1970' ? target.value : '' })}
          />
        </>
      )}
    </>
  );
}

function Period({ of: { periods, complete } }: { of: Statement }): ReactNode {
  const [nowMs] = useState(Date.now);
  const isOpen = periods.some(({ to }) => Date.parse(to) > nowMs);
  return (
    <span className="flex flex-wrap items-center gap-2">
      {periodsInWords(periods)}
      {isOpen && <Badge>Still running</Badge>}
      {complete && !isOpen && (
        <Badge tone="good" icon={CircleCheck}>
          Complete
        </Badge>
      )}
    </span>
  );
}

function NoItems({ hasPolicies }: { hasPolicies: boolean }): ReactNode {
  return hasPolicies ? (
    <EmptyState icon={ReceiptText} title="No key has calls on record for this period">
      Choose another period. A customer’s id must be given whole, in the same letter case.
    </EmptyState>
  ) : (
    <EmptyState icon={ReceiptText} title="No policy is per-customer">
      In a policy’s editor, say that its keys are customers’ ids. Its statements then start from the
      usage that is still kept.
    </EmptyState>
  );
}
