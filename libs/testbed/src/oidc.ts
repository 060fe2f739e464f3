import { generateKeyPairSync, sign, type KeyObject } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { text } from 'node:stream/consumers';
import type Provider from 'oidc-provider';
import { freePort, LOOPBACK } from './ports';

type Claims = Record<string, unknown>;

export interface OidcProvider {
  /** On `localhost`, so that to a browser it is another site than a server on 127.0.0.1. */
  readonly issuer: string;
  /** The variables that make a server its client, except the roles. */
  readonly env: Record<string, string>;
  /** Each person's claims, by subject. Its page signs in whichever is typed. */
  readonly people: Map<string, Claims>;
  /** While set, each ID token has these claims changed, and is signed again. */
  forge: { claims?: Claims; withAnotherKey?: boolean } | undefined;
  stop(): Promise<void>;
  start(): Promise<void>;
}

const CLIENT = { client_id: 'spillway', client_secret: 'the secret: of the+tests' };

const PAGE = `<!doctype html><title>Provider</title><link rel="icon" href="data:,">
<form method="post"><input name="subject" aria-label="Who"><button>Continue</button>
<button name="cancel" value="yes">Cancel</button></form>`;

const newKey = (): KeyObject => generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey;

/** The provider's own pages load fonts from the network. */
async function interact(
  provider: Provider,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  if (request.method === 'GET') {
    return void response.setHeader('content-type', 'text/html').end(PAGE);
  }
  const form = new URLSearchParams(await text(request));
  if (form.has('cancel')) {
    return provider.interactionFinished(request, response, { error: 'access_denied' });
  }
  const accountId = form.get('subject')!;
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId, clientId: CLIENT.client_id });
  grant.addOIDCScope(params.scope as string);
  const result = { login: { accountId }, consent: { grantId: await grant.save() } };
  return provider.interactionFinished(request, response, result);
}

function signedAgain(token: string, changes: Claims | undefined, key: KeyObject): string {
  const [header, payload] = token.split('.');
  const claims = { ...JSON.parse(Buffer.from(payload!, 'base64url').toString()), ...changes };
  const signed = `${header}.${Buffer.from(JSON.stringify(claims)).toString('base64url')}`;
  return `${signed}.${sign('sha256', Buffer.from(signed), key).toString('base64url')}`;
}

/** A real OpenID provider in this process, with one client, which is the server at `serverUrl`. */
export async function startOidcProvider(serverUrl: string): Promise<OidcProvider> {
  const port = await freePort();
  const issuer = `http://localhost:${port}`;
  const key = newKey();
  const people = new Map<string, Claims>();
  const { default: OpenIdProvider } = await import('oidc-provider');
  const provider = new OpenIdProvider(issuer, {
    clients: [{ ...CLIENT, redirect_uris: [`${serverUrl}/api/v1/session/oidc/callback`] }],
    jwks: { keys: [key.export({ format: 'jwk' })] },
    cookies: { keys: [crypto.randomUUID()] },
    claims: { email: ['email', 'email_verified'], profile: ['name'], groups: ['groups'] },
    pkce: { required: () => true },
    features: { devInteractions: { enabled: false } },
    ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 3600, Session: 3600 },
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ ...people.get(sub), sub }) }),
  });
  provider.use(async (context, next) => {
    await next();
    const body = context.body as { id_token?: string } | undefined;
    if (!running.forge || !body?.id_token) return;
    const { claims, withAnotherKey } = running.forge;
    body.id_token = signedAgain(body.id_token, claims, withAnotherKey ? newKey() : key);
  });

  const answer = provider.callback();
  const server = createServer((request, response) =>
    request.url!.startsWith('/interaction/')
      ? interact(provider, request, response)
      : answer(request, response),
  );
  const running: OidcProvider = {
    issuer,
    people,
    env: {
      SPILLWAY_OIDC_ISSUER: issuer,
      SPILLWAY_OIDC_CLIENT_ID: CLIENT.client_id,
      SPILLWAY_OIDC_CLIENT_SECRET: CLIENT.client_secret,
    },
    forge: undefined,
    start: async () => void (await once(server.listen(port, LOOPBACK), 'listening')),
    async stop() {
      const closed = once(server.close(), 'close');
      server.closeAllConnections();
      await closed;
    },
  };
  await running.start();
  return running;
}
