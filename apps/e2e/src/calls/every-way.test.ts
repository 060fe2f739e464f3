import { startServer, type RunningServer } from '@spillway/testbed';
import { afterAll, beforeAll, describe } from 'vitest';
import { callCases } from './testing/cases';
import { connectHttp, connectSdk, standaloneSdk, throughServer } from './testing/ways';

let server: RunningServer;
beforeAll(async () => void (server = await startServer()));
afterAll(() => server.stop());

describe.concurrent.each([
  ['the standalone SDK', standaloneSdk],
  ['the connected SDK', throughServer(() => server, connectSdk)],
  ['POST /check', throughServer(() => server, connectHttp)],
])('%s', (_, way) => callCases(way));
