import { startServer, type RunningServer } from '@spillway/testbed';
import { afterAll, beforeAll, describe } from 'vitest';
import { callCases } from './testing/cases';
import { BEYOND_ENVOY, connectRemote, envoyWay } from './testing/socketless-ways';
import { connectHttp, connectSdk, standaloneSdk, throughServer } from './testing/ways';

let server: RunningServer;
beforeAll(async () => void (server = await startServer({ env: { SPILLWAY_ENVOY_PORT: '0' } })));
afterAll(() => server.stop());

describe.concurrent.each([
  ['the standalone SDK', standaloneSdk],
  ['the connected SDK', throughServer(() => server, connectSdk)],
  ['POST /check', throughServer(() => server, connectHttp)],
  ['the remote limiter', throughServer(() => server, connectRemote)],
])('%s', (_, way) => callCases(way));

describe.concurrent("Envoy's protocol", () =>
  callCases(
    envoyWay(() => server),
    BEYOND_ENVOY,
  ),
);
