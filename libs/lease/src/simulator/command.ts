import { parseArgs } from 'node:util';
import { simulate } from './simulate';

const { values } = parseArgs({
  options: { seeds: { type: 'string', default: '1000' }, from: { type: 'string', default: '1' } },
});
const [seeds, from] = [Number(values.seeds), Number(values.from)];
if (!Number.isInteger(seeds) || !Number.isInteger(from) || seeds < 1) {
  console.error('Usage: npm run simulate -- [--seeds COUNT] [--from FIRST_SEED]');
  process.exit(2);
}

let failed = 0;
for (let seed = from; seed < from + seeds; seed++) {
  const { scenario, findings } = simulate(seed);
  const { breaches } = findings;
  if (breaches.length === 0) continue;
  failed++;
  for (const { promise, detail } of breaches)
    console.log(`seed ${seed} broke "${promise}": ${detail}`);
  console.log(`  ${JSON.stringify(scenario)}`);
}
console.log(`${seeds - failed} passed, ${failed} failed`);
process.exitCode = failed === 0 ? 0 : 1;
