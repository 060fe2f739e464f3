import {
  AuthorizationResponseError,
  ResponseBodyError,
  WWWAuthenticateChallengeError,
} from 'openid-client';
import { Problem } from '../../platform';

const MAX_QUOTED = 200;

/** The library wraps what went wrong in more general words. */
function causesOf(error: unknown): string {
  if (error instanceof Response) return `HTTP ${error.status}`;
  if (!(error instanceof Error)) return '';
  const { code } = error as NodeJS.ErrnoException;
  return [error.message || code, causesOf(error.cause)].filter(Boolean).join(': ');
}

function oauthErrorOf(error: unknown): { error?: string; error_description?: string } {
  if (error instanceof WWWAuthenticateChallengeError) return error.cause[0]?.parameters ?? {};
  return error instanceof AuthorizationResponseError || error instanceof ResponseBodyError
    ? error
    : {};
}

export function discoveryProblem(issuer: URL, error: unknown): Problem {
  return new Problem(
    502,
    `The sign-in provider at ${issuer.href} is down, or SPILLWAY_OIDC_ISSUER is not its exact issuer (${causesOf(error)})`,
  );
}

/** Why an answer from the provider signs nobody in. */
export function answerProblem(error: unknown): Problem {
  const { error: code, error_description: description } = oauthErrorOf(error);
  const said = [code, description].filter(Boolean).join(': ').slice(0, MAX_QUOTED);
  if (code === 'invalid_client') {
    const check = 'SPILLWAY_OIDC_CLIENT_ID and SPILLWAY_OIDC_CLIENT_SECRET';
    return new Problem(502, `The sign-in provider does not know this server. Check ${check}`);
  }
  if (code === 'invalid_grant') {
    return new Problem(401, "The provider's answer has expired or has been used. Sign in again");
  }
  if (code) return new Problem(401, `The sign-in provider refused (${said})`);
  // This is how `fetch` fails.
  const isDown =
    error instanceof TypeError || (error as { code?: string }).code === 'OAUTH_TIMEOUT';
  return isDown
    ? new Problem(502, `The sign-in provider cannot be reached (${causesOf(error)})`)
    : new Problem(401, `The provider's answer was not accepted (${causesOf(error)})`);
}
