import { createParamDecorator } from '@nestjs/common';
import type { FastifyReply, FastifyRequest } from 'fastify';
import type { Actor } from '../../access';
import { Problem } from '../../platform';

/** Who asks for a change, and on what conditions. */
export interface ChangeRequest {
  actor: Actor;
  reason?: string;
  /** Unset, nobody reads the reply, and it tells nothing of the rollout or the effects. */
  waitMs?: number;
  dryRun?: boolean;
  ifMatch?: string;
  ifNoneMatch?: string;
}

/** The part of a ChangeRequest that is not in the query. */
export const Requester = createParamDecorator((_, context): ChangeRequest => {
  const { actor, headers } = context.switchToHttp().getRequest<FastifyRequest>();
  return { actor: actor!, ifMatch: headers['if-match'], ifNoneMatch: headers['if-none-match'] };
});

export function withEtag<View extends { version: number }>(reply: FastifyReply, view: View): View {
  void reply.header('etag', `"${view.version}"`);
  return view;
}

/** A dry run has saved nothing, so it creates nothing and has no version to tag. */
export function asSaved<View extends { version: number }>(
  reply: FastifyReply,
  { saved, isNew }: { saved: View; isNew: boolean },
  isDryRun: boolean,
): View {
  void reply.status(isNew && !isDryRun ? 201 : 200);
  return isDryRun ? saved : withEtag(reply, saved);
}

/** Weak tags count, because a proxy that compresses a reply weakens its ETag. */
export function listsTag(header: string, tag: string | number): boolean {
  return header
    .split(',')
    .some((listed) => ['*', String(tag)].includes(listed.trim().replace(/^W\/|"/g, '')));
}

/**
 * Throws 412 unless `current` is what the caller last saw. `seenVersion` is from the body, where 0
 * stands for "it did not exist".
 */
export function assertUnchanged(
  subject: string,
  current: { version: number } | undefined,
  { ifMatch, ifNoneMatch }: Pick<ChangeRequest, 'ifMatch' | 'ifNoneMatch'>,
  seenVersion?: number,
): void {
  const refuse = (what: string): never => {
    throw new Problem(412, `${subject} ${what}. Nothing was saved`, {
      extensions: { current: current ?? null },
    });
  };
  if (!current) {
    if (ifMatch !== undefined || seenVersion) refuse('no longer exists');
  } else if (
    seenVersion === 0 ||
    (ifNoneMatch !== undefined && listsTag(ifNoneMatch, current.version))
  ) {
    refuse('already exists');
  } else if (!listsTag(ifMatch ?? String(seenVersion ?? '*'), current.version)) {
    refuse(`has changed since it was read, and is now at version ${current.version}`);
  }
}
