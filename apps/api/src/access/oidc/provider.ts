import * as client from 'openid-client';
import type { PendingSignIn } from './attempt-cookies';
import type { OidcSettings } from './oidc-settings';
import type { Claims } from './person';
import { answerProblem, discoveryProblem } from './provider-problem';

const TIMEOUT_SECONDS = 10;
/** Anyone can start a sign-in, and must not make the server ask the provider each time. */
const DISCOVERY_KEPT_MS = 60_000;
const FAILURE_KEPT_MS = 1000;

/** In the body, as the library advises, unless the provider takes it only in the header. */
const sendingSecret =
  (secret: string): client.ClientAuth =>
  (server, ...request) => {
    const methods = server.token_endpoint_auth_methods_supported;
    const isInBody = methods?.includes('client_secret_post');
    return (isInBody ? client.ClientSecretPost : client.ClientSecretBasic)(secret)(
      server,
      ...request,
    );
  };

/** The OpenID provider. It is first asked when someone signs in, so the server never waits for it. */
export class Provider {
  private discovered: { config: Promise<client.Configuration>; untilMs: number } | undefined;

  constructor(private readonly settings: OidcSettings) {}

  async authorizationUrl(
    { state, nonce, verifier }: PendingSignIn,
    redirectUri: string,
  ): Promise<URL> {
    const config = await this.config();
    const { scopes, groupsClaim } = this.settings;
    // Okta sends groups only if asked for that scope, and others refuse a scope that they lack.
    const offered = config.serverMetadata().scopes_supported ?? [];
    const usual = ['email', 'profile', ...offered.filter((scope) => scope === groupsClaim)];
    return client.buildAuthorizationUrl(config, {
      redirect_uri: redirectUri,
      scope: [...new Set(['openid', ...(scopes?.split(/[\s,]+/) ?? usual)])].join(' '),
      state,
      nonce,
      code_challenge: await client.calculatePKCECodeChallenge(verifier),
      code_challenge_method: 'S256',
    });
  }

  /** `answer` is the address at which the browser came back. */
  async claimsOf(answer: URL, { state, nonce, verifier }: PendingSignIn): Promise<Claims> {
    const config = await this.config();
    try {
      const tokens = await client.authorizationCodeGrant(config, answer, {
        expectedState: state,
        expectedNonce: nonce,
        pkceCodeVerifier: verifier,
      });
      const claims = tokens.claims()!;
      const isComplete = this.settings.groupsClaim in claims && 'email' in claims;
      if (isComplete || !config.serverMetadata().userinfo_endpoint) return claims;
      const more = await client.fetchUserInfo(config, tokens.access_token, claims.sub);
      // Whether an address is verified is said beside that address.
      const { email_verified } = 'email' in claims ? claims : more;
      return { ...more, ...claims, email_verified };
    } catch (error) {
      throw answerProblem(error);
    }
  }

  private config(): Promise<client.Configuration> {
    if (this.discovered && performance.now() < this.discovered.untilMs)
      return this.discovered.config;
    const { issuer, clientId, clientSecret } = this.settings;
    const execute = [
      client.enableNonRepudiationChecks,
      ...(issuer.protocol === 'http:' ? [client.allowInsecureRequests] : []),
    ];
    const discovered = {
      untilMs: performance.now() + DISCOVERY_KEPT_MS,
      config: client
        .discovery(issuer, clientId, {}, sendingSecret(clientSecret), {
          execute,
          timeout: TIMEOUT_SECONDS,
        })
        .catch((error: unknown) => {
          discovered.untilMs = performance.now() + FAILURE_KEPT_MS;
          throw discoveryProblem(issuer, error);
        }),
    };
    this.discovered = discovered;
    return discovered.config;
  }
}
