import { OIDC_PATH } from '@spillway/contracts';

/** Follows single sign-on's redirects as a browser would, with one jar for all cookies. */
export class Visitor {
  readonly jar = new Map<string, string>();

  constructor(private readonly serverUrl: string) {}

  async fetch(url: string, init: RequestInit = {}) {
    const cookie = [...this.jar].map((pair) => pair.join('=')).join('; ');
    const response = await fetch(new URL(url, this.serverUrl), {
      ...init,
      redirect: 'manual',
      headers: { cookie, accept: 'text/html' },
    });
    for (const line of response.headers.getSetCookie()) {
      const [, name, value] = /^([^=]+)=([^;]*)/.exec(line)!;
      if (value) this.jar.set(name!, value);
      else this.jar.delete(name!);
    }
    return response;
  }

  async follow(url: string, init?: RequestInit) {
    const response = await this.fetch(url, init);
    await response.body?.cancel();
    return new URL(response.headers.get('location')!, response.url).href;
  }

  /** The address to which the provider sends this person back. */
  async answerFor(subject: string, returnTo = '/') {
    const start = `${OIDC_PATH}?${new URLSearchParams({ returnTo })}`;
    const next = await this.follow(await this.follow(start));
    if (!next.includes('/interaction/')) return next;
    const form = { method: 'POST', body: new URLSearchParams({ subject }) };
    return this.follow(await this.follow(next, form));
  }

  async session(): Promise<any> {
    return (await this.fetch('/api/v1/session')).json();
  }

  async signIn(subject: string) {
    await this.follow(await this.answerFor(subject));
    return this.session();
  }
}
