// The protocol, as it goes over the wire. `a` and `b` are instances, → is to the server and ← from it.
import type { HolderMessage, LedgerMessage } from '@spillway/contracts';
import { expect, it } from 'vitest';
import { Fleet, HOUR_MS, SECOND, limit, passed, quota } from './testing/fleet';

const SHOWN = new Set(
  `calls drawn spent keep want resent served held withheld recalling closed failed
   policies divisor whole balances key settled`.split(/\s+/),
);

function show(value: unknown): string {
  if (Array.isArray(value)) {
    return value.length > 3 ? `[${value.length} × ${value[0]}]` : `[${value.map(show).join(', ')}]`;
  }
  if (typeof value !== 'object') return String(value);
  return Object.entries(value!)
    .filter(([name]) => SHOWN.has(name) && name !== 'key')
    .map(([name, each]) => (each === true ? name : `${name} ${show(each)}`))
    .join(' ');
}

function wordsOf(message: HolderMessage | LedgerMessage): string {
  if (message.type === 'ask') return `→ ask ${message.asks.map(show).join('; ')}`;
  if (message.type === 'answer') return `← answer ${message.answers.map(show).join('; ')}`;
  if (message.type === 'recall') return '← recall';
  if (message.type === 'leave') return `→ leave ${show(message)}`;
  if (message.type === 'notice') return message.renewedUs ? '' : `← notice ${show(message)}`;
  if (message.policies) return '→ join';
  return message.clockUs ? '' : '→ confirm';
}

/** All but the renewals, which go on every two seconds. */
function transcript(fleet: Fleet, play: (say: (note: string) => void) => void): string {
  const lines: string[] = [];
  fleet.listener = (instance, message) => {
    const words = wordsOf(message).trimEnd();
    if (words) lines.push(`${'abc'[Number(instance.id.at(-1))]} ${words}`);
  };
  play((note) => lines.push(`# ${note}`));
  return `\n${lines.join('\n')}\n`;
}

it('decides a first call from the allowance, and tells everyone the balance', () => {
  const fleet = Fleet.of(2, limit(100, 1, HOUR_MS));
  const said = transcript(fleet, (say) => {
    for (const index of [0, 1]) {
      say(`${'ab'[index]} admits a call at once, with ${fleet.call(index).remaining} remaining`);
      fleet.wait(250_000);
    }
  });
  expect(said).toMatchInlineSnapshot(`
    "
    # a admits a call at once, with 99 remaining
    a → ask drawn 1
    a ← answer spent 1
    a ← notice balances [spent 1]
    b ← notice balances [spent 1]
    # b admits a call at once, with 98 remaining
    b → ask drawn 1
    b ← answer spent 2
    a ← notice balances [spent 2]
    b ← notice balances [spent 2]
    "
  `);
});

it('closes a key for a burst that needs what is kept back, and opens it when it has refilled', () => {
  const fleet = Fleet.of(2, limit(80, 8));
  const said = transcript(fleet, (say) => {
    say('81 calls on a, whose allowance is 10');
    say(`${passed(fleet.burst(0, 81))} pass`);
    fleet.wait(11 * SECOND);
  });
  expect(said).toMatchInlineSnapshot(`
    "
    # 81 calls on a, whose allowance is 10
    a → ask drawn 10 calls [71 × 1] want 8
    a ← answer served 50 withheld 20 recalling closed spent 60
    a ← notice balances [spent 60 closed]
    b ← notice balances [spent 60 closed]
    b → confirm
    a → confirm
    a → ask calls [21 × 1]
    a ← answer served 20 closed spent 80
    # 80 pass
    a ← notice balances [spent 80 closed]
    b ← notice balances [spent 80 closed]
    a ← notice balances [spent 0]
    b ← notice balances [spent 0]
    "
  `);
});

it('cuts the others’ allowances before it gives a newcomer one', () => {
  const fleet = Fleet.of(1, limit(100, 1, HOUR_MS));
  fleet.burst(0, 20);
  fleet.wait(100_000);
  const said = transcript(fleet, (say) => {
    fleet.join();
    fleet.settleIn();
    say('a closes');
    fleet.leave(0, true);
    fleet.settleIn();
  });
  expect(said).toMatchInlineSnapshot(`
    "
    b → join
    a ← notice divisor 2 balances []
    b ← notice divisor 0 whole
    b → confirm
    a → confirm
    b ← notice divisor 2 balances [spent 20] whole
    b → confirm
    # a closes
    a → leave settled
    b ← notice divisor 1 balances []
    b → confirm
    "
  `);
});

it('leases a quota to a busy instance, and recalls it for a call that needs it', () => {
  const fleet = Fleet.of(2, quota(100));
  const said = transcript(fleet, (say) => {
    say('three calls on a: the second earns a lease, and the third is paid from it');
    fleet.inTurn(0, 3, 5000);
    fleet.wait(20_000);
    say('a call of 97 on b');
    say(`${passed(fleet.burst(1, 1, 97))} passes`);
  });
  expect(said).toMatchInlineSnapshot(`
    "
    # three calls on a: the second earns a lease, and the third is paid from it
    a → ask calls [1]
    a ← answer served 1 spent 1
    a → ask calls [1] want 4
    a ← answer served 1 held 4 spent 2
    a → ask spent 1 want 4 keep 3
    a ← answer held 4 spent 3
    # a call of 97 on b
    b → ask calls [97]
    a ← recall
    b ← answer withheld 4 recalling spent 3
    a → ask
    b → ask calls [97]
    a ← answer spent 3
    b ← answer served 1 spent 100
    # 1 passes
    "
  `);
});

it('settles a quota after the connection was lost for longer than the lease', () => {
  const fleet = Fleet.of(1, quota(100));
  fleet.inTurn(0, 2);
  const said = transcript(fleet, (say) => {
    fleet.disconnect(0, 10 * SECOND);
    say(`cut off, a admits ${passed(fleet.burst(0, 2))} calls from its lease of ${fleet.held}`);
    fleet.wait(9 * SECOND);
    say(`the lease has lapsed, and ${fleet.charged} are charged`);
    fleet.wait(2 * SECOND);
    say(`${fleet.charged} are charged`);
  });
  expect(said).toMatchInlineSnapshot(`
    "
    # cut off, a admits 2 calls from its lease of 4
    # the lease has lapsed, and 2 are charged
    a → ask spent 2 want 3
    a ← answer held 3 spent 4
    # 4 are charged
    "
  `);
});
