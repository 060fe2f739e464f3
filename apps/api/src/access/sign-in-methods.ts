import { Injectable } from '@nestjs/common';
import { durationMs, type User } from '@spillway/contracts';
import { z } from 'zod';
import { Settings } from '../platform';
import { readOidcSettings, type OidcSettings } from './oidc/oidc-settings';

const PASSWORD_SESSION_MS = durationMs('14d');
/** The provider is asked only at sign-in, so this is how long its word may be out of date. */
export const WORKING_DAY_MS = durationMs('8h');

const switchSchema = z.stringbool({ error: 'must be on or off' }).default(true);

/** The ways in that this server offers. */
@Injectable()
export class SignInMethods {
  readonly oidc: OidcSettings | undefined;
  readonly passwords: boolean;

  constructor(settings: Settings) {
    this.oidc = readOidcSettings(settings);
    this.passwords = settings.read('SPILLWAY_PASSWORDS', switchSchema);
  }

  /** A password would let someone in whom the provider has since turned away. */
  allowsPassword(user: User | null): boolean {
    return this.passwords && !(this.oidc && user?.singleSignOn);
  }

  sessionLifetimeMs(user: User): number {
    return this.allowsPassword(user) ? PASSWORD_SESSION_MS : WORKING_DAY_MS;
  }
}
