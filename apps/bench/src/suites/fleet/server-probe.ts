import { startServer, type RunningServer, type ServerOptions } from '@spillway/testbed';

const ON_SIGNAL = `process.on('SIGUSR2', () => {
  gc();
  gc();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  console.log('live bytes ' + (heapUsed + arrayBuffers) + ';');
});`;

/** A server whose memory can be read after a full collection. */
export function startProbedServer(options: ServerOptions = {}): Promise<RunningServer> {
  const probe = `data:text/javascript,${encodeURIComponent(ON_SIGNAL)}`;
  return startServer({ ...options, nodeArgs: ['--expose-gc', '--import', probe] });
}

export async function liveBytes({ child }: RunningServer): Promise<number> {
  child.output = '';
  child.process.kill('SIGUSR2');
  return Number((await child.untilOutput(/live bytes (\d+);/))[1]);
}

export async function metric(
  { url, adminToken }: Pick<RunningServer, 'url' | 'adminToken'>,
  name: string,
): Promise<number> {
  const reply = await fetch(`${url}/metrics`, {
    headers: { authorization: `Bearer ${adminToken}` },
  });
  return Number(new RegExp(`^${name} (.+)$`, 'm').exec(await reply.text())![1]);
}
