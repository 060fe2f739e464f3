// The TypeScript examples of each release run in sdk/doc-examples.slow.test.ts.
import * as testbed from '@spillway/testbed';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { examplesOf } from './testing/fixtures';
import { SAMPLE_USER } from './testing/sample-data';

const codeOn = (page: string, language: string) =>
  examplesOf('0.1.0', language)
    .filter((example) => example.page === `docs/${page}.md`)
    .map(({ code }) => code);

/** Any reply but a success ends the script. */
const PRELUDE = `set -euo pipefail
shopt -s inherit_errexit
curl() { command curl --fail-with-body --no-progress-meter "$@"; }
spillway() {
  local code=0
  node ${testbed.REPOSITORY_ROOT}/dist/cli/main.js "$@" || code=$?
  if [ "$1" = diff ]; then [ $code = 3 ]; else return $code; fi
}
`;

it.runIf(testbed.canRun('The shell examples of 0.1.0', 'postgres', 'curl', 'jq'))(
  'the commands, requests and files in the docs of 0.1.0 still work',
  { timeout: 180_000 },
  async () => {
    const received: string[] = [];
    const receiver = createServer((request, response) => {
      received.push(request.url!);
      response.end();
    });
    await once(receiver.listen(0, testbed.LOOPBACK), 'listening');
    const databaseUrl = await testbed.freshDatabase();
    const server = await testbed.startServer({ databaseUrl });
    onTestFinished(async () => void (receiver.close(), await server.kill()));
    await server.api.post('/users', { email: SAMPLE_USER.email, role: 'admin' });

    const cwd = testbed.tempFolder('examples');
    writeFileSync(join(cwd, 'limits.yaml'), codeOn('cli', 'yaml')[0]!);
    writeFileSync(join(cwd, 'rules.yaml'), codeOn('alerts', 'yaml')[0]!);
    // Its one date must stay in the future.
    writeFileSync(
      join(cwd, 'customers.csv'),
      codeOn('policies', 'csv')[0]!.replace('2031', '2931'),
    );
    const script = [
      PRELUDE,
      ...['api', 'cli', 'access', 'alerts'].flatMap((page) => codeOn(page, 'sh')),
      'spillway apply rules.yaml',
      ...['other-languages', 'usage'].flatMap((page) => codeOn(page, 'sh')),
    ]
      .join('\n')
      .replaceAll(':4700', `:${server.port}`)
      .replaceAll(':8080', `:${(receiver.address() as AddressInfo).port}`);
    const env = {
      SPILLWAY_URL: server.url,
      SPILLWAY_TOKEN: server.adminToken,
      SPILLWAY_ADMIN_TOKEN: server.adminToken,
      DATABASE_URL: databaseUrl,
    };
    const output = await testbed.run('bash', ['-c', script], { cwd, env });

    expect(output).toMatch(/^ratelimit: "api";r=899;/im);
    expect(received).toEqual(['/hook']);
    const rules = await server.api.get('/alert-rules');
    expect(rules.items.map(({ name }: any) => name).sort()).toEqual([
      'Key frequently exhausted',
      'Many 429s',
      'Many rejections',
      'Paying customers rejected',
    ]);
    const globex = await server.api.post('/policies/api/keys/lookup', { key: 'globex' });
    expect(globex.limit.capacity).toBe(0);
  },
);
