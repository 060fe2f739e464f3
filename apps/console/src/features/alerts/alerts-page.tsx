'use client';

import type { ReactNode } from 'react';
import { Page } from '../../ui/page';
import { Tabs } from '../../ui/tabs';
import { PauseButton } from '../usage/range-controls';
import { ChannelTroubles } from './channels/channel-health';
import { ChannelsTab } from './channels/channels-tab';
import { DeliveriesTab } from './deliveries-tab';
import { FiringTab } from './firing-tab';
import { HistoryTab } from './history-tab';
import { firingIn, useAlertGroups, useChannels, useRules } from './queries';
import { RulesTab } from './rules/rules-tab';
import { SilencesTab } from './silences/silences-tab';

export function AlertsPage(): ReactNode {
  const groups = useAlertGroups().data?.items;
  const rules = useRules().data?.items;
  const channels = useChannels().data?.items;
  return (
    <Page title="Alerts" actions={<PauseButton />}>
      <ChannelTroubles />
      <Tabs
        label="Alerts"
        tabs={[
          {
            id: 'firing',
            label: 'Firing',
            count: groups && firingIn(groups),
            content: <FiringTab />,
          },
          { id: 'rules', label: 'Rules', count: rules?.length, content: <RulesTab /> },
          { id: 'channels', label: 'Channels', count: channels?.length, content: <ChannelsTab /> },
          { id: 'silences', label: 'Silences', content: <SilencesTab /> },
          { id: 'history', label: 'History', content: <HistoryTab /> },
          { id: 'deliveries', label: 'Deliveries', content: <DeliveriesTab /> },
        ]}
      />
    </Page>
  );
}
