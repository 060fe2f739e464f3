import type { EnvoyStatus, Page, PolicyView } from '@spillway/contracts';
import { useId, type ReactNode } from 'react';
import { useApi } from '../../data/queries';
import { Checkbox, Field, Input, optionsOf, Segmented, Select } from '../../ui/fields';
import type { Draft } from '../../ui/form';
import { LimitInputs, limitFrom, typedLimit } from '../limits/limit-fields';
import { EnvoyFields } from './envoy-fields';
import { NamedRows } from './named-rows';
import type { PolicyDraft } from './policy-draft';
import { TimeZoneField } from './time-zone-field';

type FieldsProps = { draft: Draft<PolicyDraft> };

const RESETS = optionsOf({
  '': 'Continuously, at a rate',
  minute: 'In full each minute',
  hour: 'In full each hour',
  day: 'In full each day',
  week: 'In full each week, on Monday',
  month: 'In full each month',
});
const MODES = optionsOf({ enforce: 'Enforce', shadow: 'Shadow', off: 'Off' });
const SCOPES = optionsOf({ fleet: 'The whole fleet', instance: 'Each instance' });
const WHEN_EMPTY = optionsOf({ reject: 'Reject', wait: 'Wait' });
const ON_OUTAGE = optionsOf({ share: 'Share the limit', allow: 'Allow', deny: 'Deny' });

const BLANK_PLAN = { name: '', ...typedLimit({}) };
const BLANK_COST = { name: '', tokens: '' };

function Section(props: { title: string; hint: string; children: ReactNode }): ReactNode {
  return (
    <section
      aria-label={props.title}
      className="grid gap-x-6 gap-y-3 p-4 @2xl:grid-cols-[10.5rem_minmax(0,1fr)]"
    >
      <div>
        <h2 className="font-semibold">{props.title}</h2>
        <p className="text-xs text-muted">{props.hint}</p>
      </div>
      <div className="flex min-w-0 flex-col gap-3">{props.children}</div>
    </section>
  );
}

const Pair = ({ children }: { children: ReactNode }): ReactNode => (
  <div className="grid gap-3 sm:grid-cols-2">{children}</div>
);

export function PolicyFields({ draft, isNew }: FieldsProps & { isNew: boolean }): ReactNode {
  const { plans, costs, resets, secretKeys } = draft.values;
  const isQuota = resets !== '';
  const servesEnvoy = typeof useApi<EnvoyStatus>('/envoy').data?.port === 'number';
  return (
    <>
      <Section
        title="Limit"
        hint="What each key gets, unless a plan or an override says otherwise."
      >
        {isNew && (
          <Field
            label="Name"
            name="name"
            hint="As code will name it, such as api or login-attempts."
          >
            <Input autoFocus {...draft.text('name')} />
          </Field>
        )}
        <LimitInputs draft={draft} isQuota={isQuota} />
        <Pair>
          <Field label="Refills">
            <Select {...draft.choice('resets')} options={RESETS} />
          </Field>
          <Field label="One bucket per key for">
            <Segmented {...draft.choice('scope')} options={SCOPES} />
          </Field>
          {isQuota && <TimeZoneField draft={draft} />}
        </Pair>
      </Section>
      <Section title="Behaviour" hint="Shadow admits everything and counts what it would reject.">
        <BehaviourFields draft={draft} />
      </Section>
      <Section title="Plans" hint="Named limits. A blank field is the policy’s own.">
        <NamedRows
          noun="plan"
          rows={plans}
          blank={BLANK_PLAN}
          onChange={(rows) => draft.set({ plans: rows })}
        >
          {(plan) => (
            <LimitInputs
              draft={plan}
              isQuota={isQuota}
              inherited={limitFrom(draft.values, isQuota)}
              path={`plans.${plan.values.name}.`}
            />
          )}
        </NamedRows>
      </Section>
      <Section title="Costs" hint="Named weights that code can charge in place of 1.">
        <NamedRows
          noun="cost"
          rows={costs}
          blank={BLANK_COST}
          onChange={(rows) => draft.set({ costs: rows })}
        >
          {(cost) => (
            <Field label="Tokens" name={`costs.${cost.values.name}`} className="flex-1">
              <Input inputMode="numeric" {...cost.text('tokens')} />
            </Field>
          )}
        </NamedRows>
      </Section>
      <Section title="Parent" hint="A shared bucket that every call also charges.">
        <ParentFields draft={draft} />
      </Section>
      {(servesEnvoy || draft.values.envoyEntries.length > 0) && (
        <Section title="Envoy" hint="The descriptors that it limits: these entries, in this order.">
          <EnvoyFields draft={draft} />
        </Section>
      )}
      <Section title="Keys" hint="Labels for the people who read this.">
        <Pair>
          <Field label="A key is a" name="keyedBy">
            <Input placeholder="customer" {...draft.text('keyedBy')} />
          </Field>
          <Field label="Protects" name="protects">
            <Input placeholder="the orders database" {...draft.text('protects')} />
          </Field>
        </Pair>
        <Checkbox
          checked={draft.values.perCustomer}
          onChange={({ target }) => draft.set({ perCustomer: target.checked })}
        >
          Keys are customers’ ids: each customer’s plan applies
        </Checkbox>
        <Checkbox
          checked={secretKeys}
          onChange={({ target }) => draft.set({ secretKeys: target.checked })}
        >
          Keys are credentials: hash them before they leave the service
        </Checkbox>
      </Section>
    </>
  );
}

function BehaviourFields({ draft }: FieldsProps): ReactNode {
  const { whenEmpty, scope, maxConcurrent, concurrencyScope } = draft.values;
  return (
    <Pair>
      <Field label="Mode">
        <Segmented {...draft.choice('mode')} options={MODES} />
      </Field>
      <Field label="When the bucket is empty">
        <Segmented {...draft.choice('whenEmpty')} options={WHEN_EMPTY} />
      </Field>
      {whenEmpty === 'wait' && (
        <>
          <Field label="Longest wait" name="maxWait">
            <Input {...draft.text('maxWait')} />
          </Field>
          <Field label="Longest queue" name="maxQueue" hint="Per key and instance.">
            <Input inputMode="numeric" {...draft.text('maxQueue')} />
          </Field>
        </>
      )}
      {(scope === 'fleet' || concurrencyScope === 'fleet') && (
        <Field label="When the server is out of reach">
          <Segmented {...draft.choice('onOutage')} options={ON_OUTAGE} />
        </Field>
      )}
      <Field
        label="Calls at once"
        name="maxConcurrent"
        hint="In the SDK, only where the code declares it too."
      >
        <Input inputMode="numeric" placeholder="No cap" {...draft.text('maxConcurrent')} />
      </Field>
      {maxConcurrent !== '' && (
        <Field label="Calls at once are counted in" name="concurrencyScope">
          <Segmented
            {...draft.choice('concurrencyScope')}
            value={concurrencyScope || scope}
            options={SCOPES}
          />
        </Field>
      )}
    </Pair>
  );
}

function ParentFields({ draft }: FieldsProps): ReactNode {
  const { name, parentPolicy } = draft.values;
  const listId = useId();
  const { data } = useApi<Page<PolicyView>>('/policies', { search: parentPolicy, limit: 20 });
  return (
    <Pair>
      <Field label="Parent policy" name="parent.policy">
        <Input list={listId} placeholder="None" {...draft.text('parentPolicy')} />
      </Field>
      {parentPolicy && (
        <Field label="Parent key" name="parent.key" hint="Unless the call names another.">
          <Input {...draft.text('parentKey')} />
        </Field>
      )}
      <datalist id={listId}>
        {data?.items.map(
          (other) => other.name !== name && <option key={other.name} value={other.name} />,
        )}
      </datalist>
    </Pair>
  );
}
