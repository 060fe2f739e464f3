import {
  MAX_PAGE_SIZE,
  type AlertGroup,
  type AlertRule,
  type Channel,
  type Page,
} from '@spillway/contracts';
import type { UseQueryResult } from '@tanstack/react-query';
import { useApi, type Refresh } from '../../data/queries';

export const ON_ALERTS: Refresh = { topics: ['alerts'] };

/** Some states change with nothing but time: a silence starts, a pause ends, or evaluation stalls. */
export const ON_ALERTS_AND_TIME: Refresh = { topics: ['alerts', 'usage'], everyMs: 10_000 };

export const useRules = (): UseQueryResult<Page<AlertRule>> =>
  useApi('/alert-rules', { limit: MAX_PAGE_SIZE }, ON_ALERTS_AND_TIME);

export const useChannels = (): UseQueryResult<Page<Channel>> =>
  useApi('/channels', { limit: MAX_PAGE_SIZE }, ON_ALERTS_AND_TIME);

export const useAlertGroups = (): UseQueryResult<Page<AlertGroup>> =>
  useApi('/alerts/groups', undefined, { topics: ['alerts', 'policies'] });

export const silencedIn = (groups: AlertGroup[]): number =>
  groups.reduce((total, { silenced }) => total + silenced, 0);

/** Those that ask for attention, so not the silenced ones. Every count of firing alerts is this one. */
export const firingIn = (groups: AlertGroup[]): number =>
  groups.reduce((total, { firing, noData }) => total + firing + noData, 0) - silencedIn(groups);
