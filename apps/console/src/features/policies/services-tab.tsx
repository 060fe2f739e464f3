import type { Declaration, Page } from '@spillway/contracts';
import { Server } from 'lucide-react';
import type { ReactNode } from 'react';
import { useApi } from '../../data/queries';
import { policyPath } from '../../data/routes';
import { Badge } from '../../ui/badge';
import { LinkButton } from '../../ui/button';
import { Diff } from '../../ui/diff';
import { plural } from '../../ui/format';
import { Panel } from '../../ui/page';
import { EmptyState, Loaded } from '../../ui/states';
import { TrafficSources } from '../usage/traffic-sources';

export function ServicesTab({ policy }: { policy: string }): ReactNode {
  return (
    <>
      <Declarations policy={policy} />
      <TrafficSources policy={policy} />
    </>
  );
}

function Declarations({ policy }: { policy: string }): ReactNode {
  const query = useApi<Page<Declaration>>(policyPath(policy, '/declarations'), undefined, {
    topics: ['instances', 'policies'],
  });
  return (
    <Panel
      flush
      title="Declared in code"
      hint="Where code and server differ, the server’s value applies."
    >
      <Loaded query={query}>
        {({ items }) =>
          items.length === 0 ? (
            <EmptyState
              icon={Server}
              title="No connected service declares this policy"
              action={<LinkButton href="/connect/">Connect a service</LinkButton>}
            >
              Name it among the policies of createLimiter. Envoy, remote limiters and callers of
              /check hold no connection, and show under Traffic by service.
            </EmptyState>
          ) : (
            <ul className="divide-y">
              {items.map((declaration, index) => (
                <DeclarationItem key={index} {...declaration} />
              ))}
            </ul>
          )
        }
      </Loaded>
    </Panel>
  );
}

function DeclarationItem({ service, instances, differences }: Declaration): ReactNode {
  const side = (name: 'code' | 'server'): object =>
    Object.fromEntries(differences.map((difference) => [difference.field, difference[name]]));
  const differs = differences.length > 0;
  return (
    <li className="flex flex-col gap-2 px-4 py-2.5">
      <p className="flex flex-wrap items-center gap-2">
        <span className="font-medium wrap-anywhere">{service}</span>
        <span className="text-muted">{plural(instances, 'instance')}</span>
        <Badge tone={differs ? 'warn' : 'good'}>
          {differs ? 'Code differs' : 'Same as the server'}
        </Badge>
      </p>
      {differs && (
        <Diff before={side('code')} after={side('server')} sides={['In code', 'On the server']} />
      )}
    </li>
  );
}
