import {
  limitInWords,
  unitOf,
  limitInBrief,
  type KeyLookup,
  type LimitLayer,
  type Policy,
} from '@spillway/contracts';
import { Trash2 } from 'lucide-react';
import type { ReactNode } from 'react';
import { Can } from '../../data/session';
import { Badge } from '../../ui/badge';
import { Button } from '../../ui/button';
import { useOpenDialog } from '../../ui/dialog-host';
import { KeyText } from '../../ui/key-text';
import { concurrencyInWords } from '../limits/wording';
import { Expiry } from '../overrides/expiry';
import { RemoveOverridesDialog } from '../overrides/remove-overrides-dialog';
import { KeyLink, PolicyLink } from './key-links';
import type { KeyLimits } from './look-up-key';

/** The limit in force, over each one that it covers, down to the policy's own. */
export function LimitLayers({ policy, lookup }: { policy: Policy; lookup: KeyLimits }): ReactNode {
  return (
    <>
      <p className="text-[0.9375rem] font-medium">{limitInWords(lookup.limit, unitOf(policy))}</p>
      {policy.maxConcurrent && <p>{concurrencyInWords(policy)}</p>}
      {policy.mode !== 'enforce' && (
        <p className="text-warn">
          Not enforced: the policy is {policy.mode === 'off' ? 'off' : 'in shadow mode'}, so{' '}
          {policy.parent ? 'only a parent can reject a call' : 'every call passes'}.
        </p>
      )}
      {lookup.noted && <p className="text-muted wrap-anywhere">“{lookup.noted.note}”</p>}
      <ol aria-label="Where it comes from" className="mt-3 divide-y rounded-md border">
        {[lookup, ...lookup.beneath].map((layer, depth) => (
          <Layer key={depth} layer={layer} inForce={depth === 0} />
        ))}
      </ol>
      {lookup.parents.map((parent) => (
        <Parent
          key={parent.policy}
          parent={parent}
          named={lookup.refusingKeys.get(parent.policy)}
        />
      ))}
    </>
  );
}

interface ParentProps {
  parent: KeyLookup['parents'][number];
  /** A key of the parent that this key's callers are known to have named. */
  named: string | undefined;
}

function Parent({ parent: { policy, key, limit }, named = key }: ParentProps): ReactNode {
  return (
    <p className="mt-2 text-muted wrap-anywhere">
      Each call also charges <PolicyLink name={policy} />, under{' '}
      {named === key ? (
        <>
          <KeyLink policy={policy} keyName={key} /> ({limitInBrief(limit)}) unless the caller names
          another key.
        </>
      ) : (
        <>
          the key that the caller names, such as <KeyLink policy={policy} keyName={named} />.
        </>
      )}
    </p>
  );
}

function sourceOf({ source, override, plan }: LimitLayer): ReactNode {
  if (source === 'customer') return `Plan ${plan}, the customer’s`;
  if (!override)
    return plan === null ? 'The policy’s own limit' : `Plan ${plan}, named by the caller`;
  return (
    <>
      {override.expiresAt ? 'Temporary override' : 'Override'}
      {override.match === 'prefix' && (
        <>
          {' '}
          of <KeyText value={override.key} />…
        </>
      )}
      {plan !== null && `, to plan ${plan}`}
    </>
  );
}

function Layer({ layer, inForce }: { layer: LimitLayer; inForce: boolean }): ReactNode {
  const open = useOpenDialog();
  const { override } = layer;
  return (
    <li className="flex items-start gap-1.5 px-3 py-2">
      <div className="min-w-0 flex-1 wrap-anywhere">
        <p className={inForce ? 'font-medium' : 'text-muted'}>
          {sourceOf(layer)} {inForce && <Badge tone="accent">applies</Badge>}
        </p>
        <p className="text-xs text-muted">
          {limitInBrief(layer.limit)}
          {override?.expiresAt && (
            <>
              {' '}
              · ends <Expiry at={override.expiresAt} />
            </>
          )}
          {override?.note && ` · “${override.note}”`}
        </p>
      </div>
      {override?.match === 'exact' && (
        <Can role={override.expiresAt ? 'support' : 'operator'}>
          <Button
            variant="ghost"
            size="sm"
            icon={Trash2}
            aria-label={
              override.expiresAt ? 'Remove the temporary override' : 'Remove the override'
            }
            onClick={() =>
              open((close) => <RemoveOverridesDialog overrides={[override]} onClose={close} />)
            }
          />
        </Can>
      )}
    </li>
  );
}
