// Makes some calls without ever closing its limiter, and then ends in the way that it is told.
import { createLimiter } from '@spillway/sdk';
import { setInterval, setTimeout } from 'node:timers';

const { options, policy, calls, ending } = JSON.parse(process.argv[2]);
const stopSlowly = (then) => () => setTimeout(() => (console.log('stopped'), then()), 200);

if (ending === 'once handler')
  process.once(
    'SIGTERM',
    stopSlowly(() => process.exit(7)),
  );
const limiter = createLimiter(options);
if (ending === 'raising handler') {
  process.once(
    'SIGTERM',
    stopSlowly(() => process.kill(process.pid, 'SIGTERM')),
  );
}

let admitted = 0;
for (let call = 0; call < calls; call++) if ((await limiter.take(policy, 'k')).allowed) admitted++;
console.log(`admitted ${admitted}`);
if (ending === 'exit') process.exit();
if (ending !== 'return') setInterval(() => {}, 1000);
