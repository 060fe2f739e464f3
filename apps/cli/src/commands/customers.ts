import {
  CUSTOMER_COLUMNS,
  customerPath,
  formatCount,
  limitInBrief,
  scheduleInWords,
  type ChangeReply,
  type CustomerLimit,
  type CustomersDiff,
  type CustomerView,
  type Page,
  type PlansTable,
} from '@spillway/contracts';
import type { Command } from 'commander';
import type { ApiCall } from '../api';
import {
  changeQuery,
  confirmErasure,
  withChangeOptions,
  withDryRun,
  type PreviewOptions,
} from '../confirm-change';
import { exportCsv, importCsv, withImportOptions, type ImportOptions } from '../csv-files';
import { customersInWords, effectsInWords, receiptInWords } from '../diff-words';
import type { CommandContext } from '../session';
import { plain, table, toTheSecond } from '../terminal';
import { outputOption } from './config';

const FIELDS = ['name', 'plan', 'billingAnchor', 'note'] as const;
type SetOptions = PreviewOptions & Partial<Record<(typeof FIELDS)[number], string>>;

const withFilter = (command: Command): Command =>
  command
    .option('--search <text>', 'only those with this in their id or name')
    .option('--plan <name>', 'only those on this plan');

function customerInWords(customer: CustomerView, limits: CustomerLimit[]): string[] {
  const fields = CUSTOMER_COLUMNS.flatMap((field) =>
    customer[field] ? plain(`${field}: ${customer[field]}`) : [],
  );
  const rows = limits.map(
    ({ policy, limit, terms, remaining, resetsAt, pausedUntil, source, schedule }) => [
      policy,
      remaining === null ? '' : formatCount(remaining),
      resetsAt && (terms.resets || remaining !== limit) ? toTheSecond(resetsAt) : '',
      source,
      `${pausedUntil ? `Paused until ${toTheSecond(pausedUntil)}. ` : ''}${scheduleInWords(schedule)}`,
    ],
  );
  return [
    ...fields,
    '',
    ...(rows.length > 0
      ? table(['POLICY', 'LEFT', 'RESETS', 'SOURCE', 'LIMIT'], rows)
      : ['No policy is perCustomer.']),
  ];
}

function plansInWords({ policies, plans, customersWithoutPlan }: PlansTable): string[] {
  const rows = [...plans, { name: '(none)', customers: customersWithoutPlan, limits: [] }].map(
    ({ name, customers, limits }) => [
      name,
      formatCount(customers),
      ...policies.map((policy) =>
        limitInBrief((limits.find((own) => own.policy === policy.name) ?? policy).limit),
      ),
    ],
  );
  return table(['PLAN', 'CUSTOMERS', ...policies.map(({ name }) => name)], rows);
}

export function addCustomerCommands(program: Command, session: CommandContext): void {
  const customers = program
    .command('customers')
    .description('Find customers, set their plans, and import or export them')
    .helpCommand(false);
  const change = async (
    method: string,
    path: string,
    call: ApiCall,
    options: PreviewOptions,
  ): Promise<void> => {
    const query = { ...call.query, ...changeQuery(options), dryRun: options.dryRun };
    const reply = await session.api.json<ChangeReply>(method, path, { ...call, query });
    session.print(reply, () => [
      ...effectsInWords(reply.change),
      ...(options.dryRun ? ['Nothing was changed.'] : receiptInWords(reply.change)),
    ]);
    session.warn(reply.change.warnings);
  };

  withFilter(customers.command('list'))
    .description('List customers, by id')
    .option('--limit <count>', 'how many', '50')
    .action(async (query: ApiCall['query']) => {
      const page = await session.api.json<Page<CustomerView>>('GET', '/customers', { query });
      const rows = page.items.map(({ id, name = '', plan = '' }) => [id, name, plan]);
      session.print(page, () =>
        rows.length > 0 ? table(['ID', 'NAME', 'PLAN'], rows) : ['No customers.'],
      );
      if (page.nextCursor && !session.wantsJson)
        session.note('There are more. Search, or export them all.');
    });

  customers
    .command('show <id>')
    .description('Show a customer, its limits and what is left of each')
    .action(async (id: string) => {
      const [customer, limits] = await Promise.all([
        session.api.json<CustomerView>('GET', customerPath(id)),
        session.api.all<CustomerLimit>(customerPath(id, '/limits')),
      ]);
      session.print({ ...customer, limits }, () => customerInWords(customer, limits));
    });

  withDryRun(customers.command('set <id>'))
    .description("Create a customer, or change some of its fields; '' unsets one")
    .option('--plan <name>', 'its plan, in every perCustomer policy')
    .option('--name <text>', 'its name, for people')
    .option('--billing-anchor <time>', 'when its months start, such as 2031-01-15T00:00:00Z')
    .option('--note <text>', 'a note')
    .action((id: string, options: SetOptions) => {
      const body = Object.fromEntries(
        FIELDS.map((field) => [field, options[field] === '' ? null : options[field]]),
      );
      return change('PATCH', customerPath(id), { body, query: { create: true } }, options);
    });

  withDryRun(customers.command('delete <id>'))
    .description('Delete a customer, and keep its usage and overrides')
    .action((id: string, options: PreviewOptions) =>
      change('DELETE', customerPath(id), {}, options),
    );

  withChangeOptions(customers.command('erase <id>'))
    .description('Delete all that is stored about a customer, for good')
    .action(async (id: string, options: PreviewOptions) => {
      await confirmErasure(session, 'this customer', options.yes);
      await change('POST', customerPath(id, '/erase'), {}, options);
    });

  customers
    .command('plans')
    .description("Show each plan's limit in each perCustomer policy, and its number of customers")
    .action(async () => {
      const plans = await session.api.json<PlansTable>('GET', '/plans');
      session.print(plans, () => plansInWords(plans));
    });

  withImportOptions(customers.command('import'))
    .description('Create and update customers from a CSV file, all or nothing')
    .option('--prune', 'also delete the customers that the file leaves out')
    .addHelpText(
      'after',
      `\nThe columns are ${CUSTOMER_COLUMNS.join(', ')}. One that the file lacks stays as it is.`,
    )
    .action((file: string, options: ImportOptions) =>
      importCsv<CustomersDiff>(
        session,
        { list: '/customers', file, inWords: customersInWords },
        options,
      ),
    );

  withFilter(customers.command('export'))
    .description('Write customers as CSV; with --json, as one JSON object a line')
    .addOption(outputOption())
    .action((options: { output: string }) => exportCsv(session, '/customers', options));
}
