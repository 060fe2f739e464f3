import type { PartialLimit } from '@spillway/contracts';
import { Lightbulb, Pencil } from 'lucide-react';
import type { ReactNode } from 'react';
import { useRange } from '../../data/range';
import { keyHref, policyHref } from '../../data/routes';
import { useCan } from '../../data/session';
import { Button } from '../../ui/button';
import { useOpenDialog } from '../../ui/dialog-host';
import { Link } from '../../ui/link';
import { ShortKey } from '../../ui/short-key';
import { NameAndId } from '../customers/customer-link';
import { useCustomerName } from '../customers/customer-names';
import { KeyLimitDialog, presetOf } from './key-limit-dialog';
import type { KeyRef } from './look-up-key';

// These links keep the page's range.

export function KeyLink({ policy, keyName }: KeyRef): ReactNode {
  const href = keyHref(policy, keyName, useRange().params);
  const name = useCustomerName(policy, keyName);
  // An address cannot hold half of a surrogate pair, so the link would lead to another key.
  if (/\p{Cs}/u.test(keyName)) return <ShortKey value={keyName} />;
  return (
    <Link href={href} title={keyName} className="font-medium hover:underline">
      <NameAndId id={keyName} name={name} />
    </Link>
  );
}

export function PolicyLink({ name, muted }: { name: string; muted?: boolean }): ReactNode {
  return (
    <Link
      href={policyHref(name, useRange().params)}
      title={name}
      className={`hover:underline ${muted ? 'text-muted' : 'font-medium'}`}
    >
      {name}
    </Link>
  );
}

/** Belongs on every row that shows a key. With `suggested`, the dialog starts from that limit. */
export function ChangeLimitButton({
  suggested,
  ...key
}: KeyRef & { suggested?: PartialLimit }): ReactNode {
  const open = useOpenDialog();
  if (!useCan('support')) return null;
  const edit = (): void =>
    open((close) => (
      <KeyLimitDialog {...key} preset={suggested && presetOf(suggested)} onClose={close} />
    ));
  return suggested ? (
    <Button size="sm" icon={Lightbulb} onClick={edit}>
      Apply suggestion
    </Button>
  ) : (
    <Button
      variant="ghost"
      size="sm"
      icon={Pencil}
      aria-label={`Change limit of ${key.keyName}`}
      onClick={edit}
    />
  );
}
