import { Injectable } from '@nestjs/common';
import { OIDC_CALLBACK_PATH, plural } from '@spillway/contracts';
import { Problem, PublicUrl } from '../../platform';
import type { OpenedSession } from '../sessions.service';
import { SignInMethods } from '../sign-in-methods';
import { ATTEMPT_MINUTES, hasExpired, type PendingSignIn } from './attempt-cookies';
import { OidcAccounts } from './oidc-accounts';
import { personOf, type Claims, type Person } from './person';
import { Provider } from './provider';

const MAX_GROUPS_NAMED = 5;

function whyNoRole({ groups }: Person, claims: Claims, claim: string): string {
  if (groups.length > 0) {
    const named = groups.slice(0, MAX_GROUPS_NAMED).map((group) => JSON.stringify(group));
    const others = groups.length - named.length;
    return `SPILLWAY_OIDC_ROLES lists none of your groups: ${named.join(', ')}${others > 0 ? ` and ${plural(others, 'other')}` : ''}`;
  }
  // Entra ID's way of saying that there are over 200.
  return Object.hasOwn(Object(claims._claim_names), claim)
    ? 'You are in too many groups for the provider to send. Have it send only those assigned to Spillway'
    : `The provider named no group in the claim "${claim}"`;
}

/** Single sign-on: OpenID Connect's code flow, with PKCE, state and nonce. */
@Injectable()
export class OidcService {
  private readonly configured: Provider | undefined;

  constructor(
    private readonly methods: SignInMethods,
    private readonly accounts: OidcAccounts,
    private readonly publicUrl: PublicUrl,
  ) {
    this.configured = methods.oidc && new Provider(methods.oidc);
  }

  private get provider(): Provider {
    if (this.configured) return this.configured;
    throw Problem.notFound('Single sign-on is off. SPILLWAY_OIDC_ISSUER turns it on');
  }

  /** Where to send the browser. */
  begin(attempt: PendingSignIn): Promise<URL> {
    return this.provider.authorizationUrl(attempt, this.publicUrl.to(OIDC_CALLBACK_PATH));
  }

  /** `query` is the provider's answer. */
  async finish(attempt: PendingSignIn | undefined, query: string): Promise<OpenedSession> {
    const { provider } = this;
    if (!attempt) {
      const where = this.publicUrl.to('/');
      throw new Problem(
        400,
        `This answer has been used, or its sign-in did not start in this browser at ${where}. Sign in again`,
      );
    }
    if (hasExpired(attempt)) {
      throw new Problem(400, `The sign-in took over ${ATTEMPT_MINUTES} minutes. Sign in again`);
    }
    const answer = new URL(this.publicUrl.to(OIDC_CALLBACK_PATH + query));
    const claims = await provider.claimsOf(answer, attempt);
    const settings = this.methods.oidc!;
    const person = personOf(claims, settings);
    const opened = await this.accounts.signIn(person);
    if (opened) return opened;
    const why = whyNoRole(person, claims, settings.groupsClaim);
    throw Problem.forbidden(`${person.email ?? 'This account'} has no role in Spillway. ${why}`);
  }
}
