// A service that embeds the built SDK, and makes the calls that its parent asks for.
import { createLimiter } from '@spillway/sdk';
import { clearInterval, setInterval } from 'node:timers';

const limiter = createLimiter(JSON.parse(process.argv[2]));
let timers = [];
let calls = [];

/** One clock for all processes of a machine. */
const nowMs = () => Number(process.hrtime.bigint()) / 1e6;

async function take(policy, key, cost) {
  const startMs = nowMs();
  const { allowed, reason, limit, remaining } = await limiter.take(policy, key, { cost });
  return { policy, key, startMs, endMs: nowMs(), allowed, reason, limit, remaining };
}

const commands = {
  stats: () => limiter.stats(),
  burst: (policy, key, count, cost) =>
    Promise.all(Array.from({ length: count }, () => take(policy, key, cost))),
  takeInProcess(policy, key, most) {
    let count = 0;
    while (count < most && limiter.takeNow(policy, key)?.allowed) count++;
    return count;
  },
  drive(policy, key, perSecond) {
    timers.push(setInterval(() => calls.push(take(policy, key)), 1000 / perSecond));
  },
  rest() {
    timers.forEach(clearInterval);
    const made = Promise.all(calls);
    [timers, calls] = [[], []];
    return made;
  },
  close: () => limiter.close(),
  takeAndExit: (policy, key) => process.exit(limiter.takeNow(policy, key)?.allowed ? 1 : 0),
};

process.on('message', async ({ command, args }) => {
  process.send({ result: await commands[command](...args) }, () => {
    if (command === 'close') process.disconnect();
  });
});
