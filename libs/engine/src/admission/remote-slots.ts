// The part of a call that asks the server for the fleet's slots.
import type { Call } from './call';
import type { Claim } from './claim';

/** The line is sorted for each slot that is given, so one instance must not make it long. */
const MAX_AHEAD = 32;

export function lacksTickets(call: Call, claims: readonly Claim[]): boolean {
  return call.takesSlots && claims.some(lacksTicket);
}

/** `changed` is called each time that a ticket's state or turns change, while none is still unanswered. */
export function requestTickets(
  call: Call,
  claims: readonly Claim[],
  changed: () => void,
  nowUs: number,
): void {
  const onChange = (): void => {
    if (claims.every(({ ticket }) => ticket?.state !== 'asked')) changed();
  };
  for (const claim of claims.filter(lacksTicket)) request(call, claim, onChange, nowUs);
  onChange();
}

/**
 * Puts the next calls of a claim's queue in the fleet's line too. Otherwise an instance would start
 * one call each round trip, however many slots were free.
 */
export function requestAhead({ policy, queue }: Claim, nowUs: number): void {
  if (!queue || !policy.slots?.fleet) return;
  for (const place of queue.nextFew(Math.min(policy.slots.limit, MAX_AHEAD))) {
    const call = place.waiter as Call;
    const claim = call.bill.claims.find((each) => each.place === place)!;
    if (claim.ticket || call.state !== 'open') continue;
    const onChange = (): void => {
      const state = claim.ticket?.state;
      if (state === 'held' || state === 'refused') call.wake();
    };
    request(call, claim, onChange, nowUs);
    onChange();
  }
}

function request(call: Call, claim: Claim, onChange: () => void, nowUs: number): void {
  const { policy, key } = claim;
  const slots = policy.slots!;
  claim.ticket = slots.fleet!.request(
    {
      policy: policy.name,
      key,
      priority: call.priority,
      tenant: call.tenant,
      willWait: call.mayWait(policy, nowUs),
      forMs: call.holdMs,
      outageLimit: slots.outageLimit(policy.current.onOutage, policy.instances),
    },
    () => {
      // Or this instance would keep putting forward a tenant that other instances serve.
      if (claim.ticket?.turns) claim.queue?.adopt(claim.ticket.turns);
      onChange();
    },
  );
}

function lacksTicket({ policy, ticket }: Claim): boolean {
  return policy.slots?.fleet !== undefined && ticket === undefined;
}
