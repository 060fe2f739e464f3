import { wholeTokens } from '@spillway/engine';
import { mistake } from './settings';

/** Checked here, since JSON writes NaN and Infinity as null, which the server reads as no cost given. */
export function tokensOf(cost: unknown): number {
  if (typeof cost === 'number' && cost >= 0) return wholeTokens(cost);
  throw mistake(`a cost must be a number from 0 up, not ${String(cost)}`);
}
