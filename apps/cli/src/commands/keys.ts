import {
  callerPlanIn,
  limitInBrief,
  type ChangeReply,
  type KeyLookup,
  type KeyPause,
  type PartialLimit,
} from '@spillway/contracts';
import { InvalidArgumentError, Option, type Command } from 'commander';
import { policyPath } from '../api';
import {
  changeQuery,
  confirmErasure,
  duration,
  withChangeOptions,
  withDryRun,
  type ChangeOptions,
} from '../confirm-change';
import { effectsInWords, receiptInWords } from '../diff-words';
import { EXIT_CODES, Failure } from '../failure';
import { readInput, STANDARD_STREAM } from '../files';
import type { CommandContext } from '../session';
import { plain, toTheSecond } from '../terminal';

const MAX_STDIN_BYTES = 2 ** 20;

type KeyOptions = ChangeOptions & { dryRun?: boolean };
type BlockOptions = KeyOptions & { for?: string; note?: string };
type SetOptions = BlockOptions & PartialLimit & { plan?: string };
type WithPause<Bucket> = Bucket & { pausedUntil: string | null };

function lookupInWords(
  { explanation, beneath, pausedUntil }: WithPause<KeyLookup>,
  parents: WithPause<KeyLookup['parents'][number]>[],
): string[] {
  const lower = beneath.map(({ limit, source, override, plan }) => {
    const name = override
      ? `${override.match} override ${JSON.stringify(override.key)}`
      : [source, plan].filter(Boolean).join(' ');
    const until = override?.expiresAt ? ` until ${override.expiresAt}` : '';
    return `  beneath it: ${limitInBrief(limit)}${until} (${name})`;
  });
  const above = parents.map(
    ({ policy, key, limit, pausedUntil: until }) =>
      `  also charges: ${policy} ${JSON.stringify(key)}, ${limitInBrief(limit)}${until ? `, paused until ${toTheSecond(until)}` : ''}`,
  );
  const pause = pausedUntil ? [`A service has paused it until ${toTheSecond(pausedUntil)}.`] : [];
  return [explanation, ...lower, ...above, ...pause].map(plain);
}

function tokens(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError('It must be a whole number.');
  return Number(text);
}

async function keyOf(given: string): Promise<string> {
  if (given !== STANDARD_STREAM) return given;
  return String(await readInput(given, MAX_STDIN_BYTES)).replace(/\r?\n$/, '');
}

export function addKeyCommands(program: Command, session: CommandContext): void {
  const keys = program
    .command('key')
    .description("Explain or change one key's limit; block, unblock, refill or erase it")
    .helpCommand(false);
  const aboutKey = (name: string, description: string): Command =>
    keys
      .command(name)
      .description(description)
      .argument('<policy>')
      .argument('<key>', 'the key, or - to read a secret one from stdin');
  const post = <Reply>(
    policy: string,
    path: string,
    body: object,
    options?: KeyOptions,
  ): Promise<Reply> =>
    session.api.json('POST', `${policyPath(policy)}/${path}`, {
      body,
      query: options && { ...changeQuery(options), dryRun: options.dryRun },
    });
  const lookUp = (policy: string, key: string, plan?: string): Promise<KeyLookup> =>
    post(policy, 'keys/lookup', { key, plan });
  const withPause = async <Bucket extends Pick<KeyPause, 'policy' | 'key'>>(
    bucket: Bucket,
  ): Promise<WithPause<Bucket>> => {
    const path = `${policyPath(bucket.policy)}/keys/pause`;
    const { until } = await session.api.json<KeyPause>('GET', path, { query: { key: bucket.key } });
    return { ...bucket, pausedUntil: until };
  };
  const report = (reply: KeyLookup & ChangeReply, { dryRun }: KeyOptions): void => {
    const { change, explanation } = reply;
    session.print(reply, () =>
      dryRun
        ? [...effectsInWords(change), 'Nothing was changed.']
        : [...effectsInWords(change), plain(explanation), ...receiptInWords(change)],
    );
    session.warn(change.warnings);
  };
  const editOverrides = async (
    policy: string,
    key: string,
    body: object,
    options: KeyOptions,
  ): Promise<void> => {
    const { change } = await post<ChangeReply>(policy, 'overrides/bulk', body, options);
    report({ ...(await lookUp(policy, key, callerPlanIn(change))), change }, options);
  };

  aboutKey('lookup', 'Show which limit applies to a key, and why')
    .option('--plan <name>', "the plan that the key's callers name")
    .action(async (policy: string, key: string, { plan }: { plan?: string }) => {
      const lookup = await lookUp(policy, await keyOf(key), plan);
      const [own, parents] = await Promise.all([
        withPause(lookup),
        Promise.all(lookup.parents.map(withPause)),
      ]);
      session.print({ ...own, parents }, () => lookupInWords(own, parents));
    });

  withDryRun(
    aboutKey('set', 'Give a key a plan or a limit; the fields that you leave out stay as they are')
      .addOption(
        new Option('--plan <name>', "one of the policy's plans").conflicts([
          'capacity',
          'refill',
          'per',
        ]),
      )
      .option('--capacity <tokens>', 'the burst', tokens)
      .option('--refill <tokens>', 'tokens added each period', tokens)
      .option('--per <duration>', 'that period', duration)
      .option('--for <duration>', 'only for this long; then it has what it had before', duration)
      .option('--note <text>', 'a note on the override'),
  ).action(async (policy: string, given: string, options: SetOptions) => {
    const { plan, capacity, refill, per, note } = options;
    if ((plan ?? capacity ?? refill ?? per ?? note) === undefined)
      throw new Failure(
        'Give --plan, or some of --capacity, --refill, --per and --note',
        EXIT_CODES.usage,
      );
    const key = await keyOf(given);
    const override = { key, plan, capacity, refill, per, note, expiresIn: options.for };
    await editOverrides(policy, key, { edit: [override] }, options);
  });

  withDryRun(
    aboutKey('unset', "Delete a key's permanent override").option(
      '--temporary',
      'delete its temporary ones instead',
    ),
  ).action(async (policy: string, given: string, options: KeyOptions & { temporary?: true }) => {
    const key = await keyOf(given);
    const lookup = await lookUp(policy, key);
    const own = [lookup, ...lookup.beneath, { override: lookup.noted }].flatMap(({ override }) =>
      override?.match === 'exact' ? override : [],
    );
    const remove = own
      .filter(({ expiresAt }) => Boolean(expiresAt) === Boolean(options.temporary))
      .map(({ id, version }) => ({ id, version }));
    await editOverrides(policy, key, { remove }, options);
    if (remove.length > 0 || own.length === 0 || session.wantsJson) return;
    session.note(
      options.temporary
        ? 'This key has only a permanent override. Leave out --temporary to delete it.'
        : 'This key has only temporary overrides. Add --temporary to delete them.',
    );
  });

  const actions = [
    withDryRun(aboutKey('block', 'Reject every call of a key'))
      .option('--for <duration>', 'lift the block after this long', duration)
      .option('--note <text>', 'a note on the block'),
    withDryRun(aboutKey('unblock', 'Lift the block on a key')),
    withChangeOptions(aboutKey('refill', "Fill a key's bucket now")),
  ];
  for (const command of actions) {
    command.action(async (policy: string, key: string, options: BlockOptions) => {
      const body = { key: await keyOf(key), expiresIn: options.for, note: options.note };
      report(await post(policy, `keys/${command.name()}`, body, options), options);
    });
  }

  withChangeOptions(
    aboutKey('erase', "Delete a key's overrides, history, usage and alerts, for good"),
  ).action(async (policy: string, key: string, options: ChangeOptions) => {
    await confirmErasure(session, 'this key', options.yes);
    const reply = await post<ChangeReply>(policy, 'keys/erase', { key: await keyOf(key) }, options);
    session.print(reply, () => ['Erased.']);
  });
}
