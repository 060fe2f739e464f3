import type { ChannelInput, ChannelType } from '@spillway/contracts';
import type { AlertNotice } from '../../notices/notice';
import { RefusedAddressError } from '../address-check';

export const SEND_TIMEOUT_MS = 15_000;

export interface Envelope {
  /** The same on every attempt, so that a receiver can drop a duplicate. */
  id: string;
  notice: AlertNotice;
  /** Set when an earlier attempt reached every recipient but these. */
  partial?: Pick<SendResult, 'deferred' | 'refused'>;
  signal: AbortSignal;
}

export interface SendResult {
  /** `gone`: the receiver asked never to be called again. */
  result: 'delivered' | 'retry' | 'failed' | 'gone';
  /** Shown to every viewer, so it never quotes a URL's path or what a receiver sent back. */
  detail: string;
  /** The receiver asked for a pause, which holds for the whole channel. */
  pauseMs?: number;
  /** Recipients that a mail server put off, and those that it refused for good. */
  deferred?: string[];
  refused?: string[];
}

export type ConfigOf<Type extends ChannelType> = Extract<ChannelInput, { type: Type }>;

export interface Sender<Type extends ChannelType> {
  send(config: ConfigOf<Type>, envelope: Envelope): Promise<SendResult>;
  /** The receiver holds whatever it is told as an open incident. */
  needsEnd?: boolean;
  /** The least time between two messages that the receiver allows. */
  paceMs?: number;
  /** For a receiver that forgets an alert unless it is sent again. */
  renewEveryMs?: number;
}

export function resultOfError(error: unknown, signal: AbortSignal): SendResult {
  if (error instanceof RefusedAddressError) return { result: 'failed', detail: error.message };
  if (signal.aborted) return { result: 'retry', detail: 'No answer in time' };
  // A name with several addresses fails with one error for each.
  const cause = (error instanceof AggregateError ? error.errors[0] : error) as Error;
  return { result: 'retry', detail: cause.message.split('\n')[0]!.slice(0, 200) };
}
