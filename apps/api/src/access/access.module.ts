import { Global, Module } from '@nestjs/common';
import { ActiveCredentials } from './active-credentials';
import { Authenticator } from './authenticator';
import { Cookies } from './cookies';
import { CredentialsStore } from './credentials.store';
import { InvitationsService } from './invitations.service';
import { AttemptCookies } from './oidc/attempt-cookies';
import { OidcAccounts } from './oidc/oidc-accounts';
import { OidcController } from './oidc/oidc.controller';
import { OidcService } from './oidc/oidc.service';
import { OneTimeLinks } from './one-time-links';
import { Passwords } from './passwords';
import { RouteGate } from './route-gate';
import { SameOrigin } from './same-origin';
import { SessionsController } from './sessions.controller';
import { SessionsService } from './sessions.service';
import { SignInAttempts } from './sign-in-attempts';
import { SignInMethods } from './sign-in-methods';
import { TokensController } from './tokens.controller';
import { TokensService } from './tokens.service';
import { TokensStore } from './tokens.store';
import { UsersController } from './users.controller';
import { UsersService } from './users.service';
import { UsersStore } from './users.store';

@Global()
@Module({
  controllers: [OidcController, SessionsController, TokensController, UsersController],
  providers: [
    ActiveCredentials,
    AttemptCookies,
    Authenticator,
    Cookies,
    CredentialsStore,
    InvitationsService,
    OidcAccounts,
    OidcService,
    OneTimeLinks,
    Passwords,
    RouteGate,
    SameOrigin,
    SessionsService,
    SignInAttempts,
    SignInMethods,
    TokensService,
    TokensStore,
    UsersService,
    UsersStore,
  ],
  exports: [Authenticator],
})
export class AccessModule {}
