import { z } from 'zod';
import { MAX_KEY_LENGTH, MAX_NAME_LENGTH } from '../policy/fields';
import { MAX_TENANT_LENGTH, trafficClassSchema, turnsSchema } from '../scheduling';

export const MAX_ASKS_PER_BATCH = 1000;
export const MAX_CALLS_PER_BATCH = 10_000;
export const MAX_LEASE_LIFETIME_US = 60e6;
export const MAX_POLICIES_PER_MEMBER = 10_000;
export const DEFAULT_PATIENCE_US = 200_000;

/** Why a call waited for the server. Readers must expect others. */
export const ASK_REASONS = [
  'quota',
  'smallLimit',
  'nearLimit',
  'burst',
  'overload',
  'noAllowance',
  'slot',
  'otherLimit',
] as const;
export type AskReason = (typeof ASK_REASONS)[number];

/** All allowances on a key add up to one part in this many of its capacity. */
export const ALLOWANCE_PARTS = 4;

/** The tokens of any open key that each of `instances` may spend without asking. */
export function allowanceOf(capacity: number, instances: number): number {
  return Math.floor(capacity / (ALLOWANCE_PARTS * instances));
}

export function leastCapacityForAllowance(instances: number): number {
  return ALLOWANCE_PARTS * instances;
}

const whole = z.number().int().min(0);
/** Sums and times, which may pass the safe integers or come from a clock with fractions. */
const amount = z.number().min(0);
const policy = z.string().max(MAX_NAME_LENGTH);
const key = z.string().min(1).max(MAX_KEY_LENGTH);

/** All that one instance has to say about one key. A number left out is 0. */
export const askSchema = z.object({
  policy,
  key,
  /** On the wire only: the same ask follows for each of these keys. */
  moreKeys: z.array(key).max(MAX_ASKS_PER_BATCH).optional(),
  plan: z.string().max(MAX_NAME_LENGTH).optional(),

  /** Tokens spent since the last ask, from the lease and from the allowance, and when the last went. */
  spent: whole.optional(),
  drawn: whole.optional(),
  spentAgoUs: whole.optional(),
  /** Leased tokens that the instance keeps. What is neither spent nor kept is returned. */
  keep: whole.optional(),
  /** The size it would like its lease to have, the least that is of use, and for how long. */
  want: whole.optional(),
  unit: whole.optional(),
  lifetimeUs: whole.max(MAX_LEASE_LIFETIME_US).optional(),
  /** It is rejecting a flood, so it may be lent all that is free. */
  flooded: z.boolean().optional(),

  /** Costs of the calls that wait for this answer, oldest first. */
  calls: z.array(whole).max(MAX_CALLS_PER_BATCH).optional(),
  /** The priority and tenant that those calls share, which say where they stand in line. */
  ...trafficClassSchema.shape,
  /** Lease their tokens instead of charging them, because the calls may yet not go ahead. */
  escrow: z.boolean().optional(),
  /** A caller will wait for tokens: keep this instance's place in line. */
  inLine: z.boolean().optional(),
  /** How long the calls may wait for tokens that a silent instance holds. Unset is `DEFAULT_PATIENCE_US`. */
  patienceUs: whole.optional(),
  /** Charge the calls ahead of the refill, if it will cover them within this time. */
  horizonUs: whole.optional(),

  /** Costs known late. */
  extra: whole.optional(),
  refund: whole.optional(),
  /** Whose they are, by the names in `turns`, on a policy whose calls wait. A refund is negative. */
  settled: z.record(z.string().max(MAX_TENANT_LENGTH + 2), z.number().int()).optional(),
  /** Tokens admitted without a lease during an outage, and the length of that outage. */
  outageSpent: whole.optional(),
  outageUs: whole.optional(),
  /** A quota's reset, in epoch µs. From then on, the spending and refunds in this ask are void. */
  windowEndsUs: whole.optional(),
  /** It was sent before, perhaps with calls, and no answer but a failure came. */
  resent: z.boolean().optional(),
});
export type Ask = z.output<typeof askSchema>;

/** The ledger's answer to one ask. A number left out is 0. */
const answerSchema = z.object({
  /** How many of the ask's calls were served, from the first on. */
  served: whole.optional(),
  /** The lease, counting the tokens that the ask kept. */
  held: whole.optional(),
  /** The whole bucket: tokens missing, and its progress to the next token or reset. */
  spent: amount.optional(),
  carry: amount.optional(),
  /** Tokens in the bucket that are not to be had: held elsewhere, or due to those ahead in line. */
  withheld: amount.optional(),
  /** Leases or allowances are being recalled for the unserved calls: ask again. */
  recalling: z.boolean().optional(),
  /** While other instances wait too: the tokens that each tenant has had, across the fleet. */
  turns: turnsSchema.optional(),
  /** The ledger wants this instance's lease back. */
  recalled: z.boolean().optional(),
  /** The key is closed, so what the ask drew from the allowance is not given again. */
  closed: z.boolean().optional(),
  /** Tokens the whole fleet has spent since `bornUs`, from which an instance learns its share. */
  total: amount.optional(),
  bornUs: amount.optional(),
  /** The ledger could not decide (unknown policy, store out of reach) and changed nothing. */
  failed: z.boolean().optional(),
  /** With `failed`: the policy has no room for another key, so the report is not worth repeating. */
  full: z.boolean().optional(),
  /** On the wire only, if the batch had `moreKeys`: so many more asks have this answer too. */
  repeats: whole.max(MAX_ASKS_PER_BATCH).optional(),
});
export type Answer = z.output<typeof answerSchema>;

/** A batch that is sent again after a reconnect keeps its `seq`, and then counts once. */
const asksSchema = z.object({
  type: z.literal('ask'),
  seq: whole,
  asks: z.array(askSchema).max(MAX_ASKS_PER_BATCH),
});
export type AskBatch = z.output<typeof asksSchema>;

/** One answer per ask, in their order. Batches may be answered in any order. */
const answerBatchSchema = z.object({
  type: z.literal('answer'),
  seq: whole,
  answers: z.array(answerSchema),
});
export type AnswerBatch = z.output<typeof answerBatchSchema>;

const recallSchema = z.object({
  type: z.literal('recall'),
  keys: z.array(z.object({ policy, key })),
});
export type Recall = z.output<typeof recallSchema>;

/** Starts or prolongs an instance's right to allowances, and confirms the notices that it has obeyed. */
const renewalSchema = z.object({
  type: z.literal('renew'),
  /** Rises each time that the instance starts afresh. Only a session's first renewal has `policies`. */
  session: whole,
  policies: z.array(policy).max(MAX_POLICIES_PER_MEMBER).optional(),
  /** It obeys the notices up to this one, and what they took away and it had spent is booked. */
  confirmed: whole,
  /** The instance's clock, if it wants its right prolonged. The reply gives it back. */
  clockUs: amount.optional(),
  roundTripUs: whole.optional(),
});
export type Renewal = z.output<typeof renewalSchema>;

/** Gives the right up. Unless `settled`, the last reports are still on their way. */
const leaveSchema = z.object({ type: z.literal('leave'), session: whole, settled: z.boolean() });
export type Leave = z.output<typeof leaveSchema>;

/** A key's bucket as it was `agoUs` before the notice. It may be forgotten after `forUs`, unless closed. */
const keyBalanceSchema = z.object({
  key,
  spent: amount,
  carry: amount,
  agoUs: amount,
  forUs: amount,
  closed: z.boolean().optional(),
});
export type KeyBalance = z.output<typeof keyBalanceSchema>;

/** What an instance must know to use its allowances. One that misses a notice starts a new session. */
const noticeSchema = z.object({
  type: z.literal('notice'),
  session: whole,
  /** This notice's number, and that of the one before it. A session that has lapsed gets `seq` 0. */
  seq: whole,
  after: whole,
  /** The `clockUs` of the renewal that this answers. */
  renewedUs: amount.optional(),
  /** Confirm at once: something waits for it. */
  urgent: z.boolean().optional(),
  policy: policy.optional(),
  /** The count of instances by which this one's allowances are reckoned, or 0 for none. */
  divisor: whole.optional(),
  /** It has none because too many keys are near their limits. */
  overloaded: z.boolean().optional(),
  balances: z.array(keyBalanceSchema).optional(),
  /** `balances` replaces all that the instance had been told of this policy. */
  whole: z.boolean().optional(),
});
export type Notice = z.output<typeof noticeSchema>;

export const holderMessageSchema = z.discriminatedUnion('type', [
  asksSchema,
  renewalSchema,
  leaveSchema,
]);
export type HolderMessage = z.output<typeof holderMessageSchema>;

export const ledgerMessageSchema = z.discriminatedUnion('type', [
  answerBatchSchema,
  recallSchema,
  noticeSchema,
]);
export type LedgerMessage = z.output<typeof ledgerMessageSchema>;
