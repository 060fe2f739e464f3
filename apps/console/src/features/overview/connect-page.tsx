'use client';

import {
  createTokenSchema,
  type CreatedToken,
  type Instance,
  type Page as ApiPage,
} from '@spillway/contracts';
import type { UseQueryResult } from '@tanstack/react-query';
import { Check, LoaderCircle } from 'lucide-react';
import { useRouter } from 'next/navigation';
import { useState, type ReactNode } from 'react';
import { api } from '../../data/api';
import { useAction, useApi } from '../../data/queries';
import { useCan } from '../../data/session';
import { Button } from '../../ui/button';
import { CodeBlock } from '../../ui/code';
import { Field, Input } from '../../ui/fields';
import { Form, useDraft } from '../../ui/form';
import { Link } from '../../ui/link';
import { Notice } from '../../ui/notice';
import { Page } from '../../ui/page';
import { Loaded } from '../../ui/states';
import { INSTALL, SERVICE, runCommand } from './snippets';

export function ConnectPage(): ReactNode {
  const router = useRouter();
  return (
    <Page title="Connect a service" description="The limiter runs inside it, and reports here.">
      <ConnectGuide onDone={() => router.push('/')} />
    </Page>
  );
}

/** The instance that uses the token made here. With none made, one of a service that is new. */
function useNewcomer(token: CreatedToken | undefined): {
  instances: UseQueryResult<ApiPage<Instance>>;
  newcomer: Instance | undefined;
} {
  const instances = useApi<ApiPage<Instance>>(
    '/instances',
    { limit: 1000, tokenId: token?.id },
    { topics: ['instances'] },
  );
  const items = instances.isPlaceholderData ? undefined : instances.data?.items;
  const [knownServices, setKnownServices] = useState<Set<string>>();
  if (!knownServices && instances.isFetchedAfterMount && items) {
    setKnownServices(new Set(items.map(({ service }) => service)));
  }
  const newcomer = items?.find(({ service }) => token || knownServices?.has(service) === false);
  return { instances, newcomer };
}

export function ConnectGuide({ onDone }: { onDone(): void }): ReactNode {
  const [token, setToken] = useState<CreatedToken>();
  const { instances, newcomer } = useNewcomer(token);

  return (
    <>
      <ol className="flex max-w-3xl flex-col divide-y rounded-lg border bg-surface">
        <Step number={1} title="Make a token" done={token !== undefined}>
          <TokenStep token={token} onCreated={setToken} />
        </Step>
        <Step number={2} title="Add the limiter" done={newcomer !== undefined}>
          <CodeBlock label="Install commands">{INSTALL}</CodeBlock>
          <p className="text-muted">
            Save this as <code className="text-ink">try.mjs</code>. The policy that it declares is
            created here, and from then on you tune it here.
          </p>
          <CodeBlock label="Snippet">{SERVICE}</CodeBlock>
          <CodeBlock label="Run command">{runCommand(location.origin, token?.token)}</CodeBlock>
        </Step>
        <Step number={3} title="Watch it connect" done={newcomer !== undefined}>
          <div role="status">
            <Loaded query={instances}>
              {() =>
                newcomer ? (
                  <Notice
                    tone="good"
                    title={`${newcomer.service} is connected`}
                    action={
                      <Button variant="primary" className="self-center" onClick={onDone}>
                        See its traffic
                      </Button>
                    }
                  >
                    From {newcomer.host} (pid {newcomer.pid}), with SDK {newcomer.sdkVersion}.
                  </Notice>
                ) : (
                  <p className="flex items-center gap-2 text-muted">
                    <LoaderCircle aria-hidden className="size-3.5 motion-safe:animate-spin" />
                    Waiting for a new service{token && ' with this token'}…
                  </p>
                )
              }
            </Loaded>
          </div>
        </Step>
      </ol>
      {useCan('operator') && (
        <p className="text-muted">
          Not on Node?{' '}
          <Link href="/policies/new/" className="link">
            Create a policy
          </Link>
          , and have your service call <code>POST /api/v1/check</code> with the token.
        </p>
      )}
    </>
  );
}

interface StepProps {
  number: number;
  title: string;
  done: boolean;
  children: ReactNode;
}

function Step({ number, title, done, children }: StepProps): ReactNode {
  return (
    <li className="flex gap-3 p-4 sm:p-5">
      <span
        className={`grid size-6 shrink-0 place-items-center rounded-full text-xs font-semibold ${done ? 'bg-good text-on-accent' : 'bg-sunken'}`}
      >
        {done ? <Check role="img" aria-label="Done" className="size-3.5" /> : number}
      </span>
      <div className="flex min-w-0 flex-1 flex-col gap-2.5">
        <h2 className="leading-6 font-semibold">{title}</h2>
        {children}
      </div>
    </li>
  );
}

interface TokenStepProps {
  token: CreatedToken | undefined;
  onCreated(token: CreatedToken): void;
}

function TokenStep({ token, onCreated }: TokenStepProps): ReactNode {
  const draft = useDraft({ name: 'my-service' });
  const create = useAction(
    async () =>
      api.post<CreatedToken>('/tokens', {
        body: createTokenSchema.parse({ ...draft.values, role: 'sdk' }),
      }),
    onCreated,
  );
  if (!useCan('admin')) {
    return <p className="text-muted">Ask an admin for a token with the sdk role.</p>;
  }
  if (token) {
    return (
      <>
        <CodeBlock label="Token">{token.token}</CodeBlock>
        <p className="text-muted">
          Copy it now: it is not shown again. It is in the command below too.
        </p>
      </>
    );
  }
  return (
    <Form onSubmit={create.mutate} error={create.error}>
      <div className="flex items-start gap-2">
        <Field
          label="Token name"
          name="name"
          hint="It can fetch policies and report usage, and nothing else."
        >
          <Input {...draft.text('name')} />
        </Field>
        <Button type="submit" variant="primary" className="mt-5" busy={create.isPending}>
          Create token
        </Button>
      </div>
    </Form>
  );
}
