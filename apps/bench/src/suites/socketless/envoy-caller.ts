import { connectAsEnvoy, type EnvoyClient } from '@spillway/testbed';
import { drive, type Run, type Traffic } from '../fleet/driver';

const clients = new Map<number, EnvoyClient>();

export async function run(
  port: number,
  token: string,
  traffic: Traffic,
  forMs: number,
): Promise<Run> {
  const client = clients.get(port) ?? (await connectAsEnvoy(port, token));
  clients.set(port, client);
  return drive(traffic, forMs, async (value) => {
    const descriptors = [{ entries: [{ key: 'customer', value }] }];
    return { allowed: (await client.ask({ domain: traffic, descriptors })).overallCode === 'OK' };
  });
}
