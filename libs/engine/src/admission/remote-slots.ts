// The part of a call that asks the server for the fleet's slots.
import type { Call } from './call';
import type { Claim } from './claim';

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
    for (const { ticket, queue } of claims) if (ticket?.turns) queue?.adopt(ticket.turns);
    if (claims.every(({ ticket }) => ticket?.state !== 'asked')) changed();
  };
  for (const claim of claims.filter(lacksTicket)) {
    const { policy, key } = claim;
    const slots = policy.slots!;
    const request = {
      policy: policy.name,
      key,
      priority: call.priority,
      tenant: call.tenant,
      willWait: call.mayWait(policy, nowUs),
      forMs: call.holdMs,
      outageLimit: slots.outageLimit(policy.current.onOutage, policy.instances),
    };
    claim.ticket = slots.fleet!.request(request, onChange);
  }
  onChange();
}

function lacksTicket({ policy, ticket }: Claim): boolean {
  return policy.slots?.fleet !== undefined && ticket === undefined;
}
