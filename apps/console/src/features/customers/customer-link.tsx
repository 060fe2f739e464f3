import type { ReactNode } from 'react';
import { useRange } from '../../data/range';
import { customerHref } from '../../data/routes';
import { KeyText } from '../../ui/key-text';
import { Link } from '../../ui/link';
import { ShortKey } from '../../ui/short-key';

interface Named {
  id: string;
  name?: string | null;
}

export const titleOf = ({ id, name }: Named): string => name || id;

/** The name first, since that is what people know, and the id beside it. */
export function NameAndId({ id, name }: Named): ReactNode {
  if (!name) return <ShortKey value={id} />;
  return (
    <>
      <KeyText value={name} />{' '}
      <span className="ml-0.5 font-normal text-muted">
        <KeyText value={id} />
      </span>
    </>
  );
}

export function CustomerLink({ id, name }: Named): ReactNode {
  return (
    <Link
      href={customerHref(id, useRange().params)}
      title={id}
      className="font-medium hover:underline"
    >
      <NameAndId id={id} name={name} />
    </Link>
  );
}
