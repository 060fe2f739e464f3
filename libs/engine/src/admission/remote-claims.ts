// The part of a call that goes to the ledger.
import type { AskOptions, LedgerAnswer } from '../tokens/token-source';
import type { Call } from './call';
import type { Claim } from './claim';
import { survey } from './obstacles';

export type ClaimResult = LedgerAnswer<Claim>;
type OnAnswer = (answer: ClaimResult, nowUs: number) => void;

export function isRemote(claim: Claim): boolean {
  return claim.source.ledger !== undefined;
}

/** Charges all of `remote` or none. The `local` claims are charged by the caller, afterwards. */
export function takeRemotely(
  call: Call,
  remote: readonly Claim[],
  local: readonly Claim[],
  done: OnAnswer,
  nowUs: number,
): void {
  // While the ledger answers, others may take the local tokens or a slot, or form a queue.
  const needsConfirming =
    call.bill.claims.length > 1 ||
    remote.some(({ policy }) => policy.slots || (policy.waits && !call.moves));
  const confirm = (): boolean =>
    call.state !== 'over' &&
    !survey(call, local, remote[0]!.policy.clock.nowUs()).obstacle &&
    remote.every((claim) => !claim.slotsAreFull && claim.tokensAhead(call) === undefined);
  const willWait = remote.some(({ place }) => place !== undefined);
  const { trafficClass } = call;
  ask(
    remote,
    { willWait, trafficClass, confirm: needsConfirming ? confirm : undefined },
    done,
    nowUs,
  );
}

/** The ledger charges ahead for one key at a time, so a refusal undoes the other keys' charges. */
export function reserveRemotely(
  horizonUs: number,
  remote: readonly Claim[],
  done: OnAnswer,
  nowUs: number,
): void {
  const charged: Claim[] = [];
  let latest: Extract<ClaimResult, { kind: 'charged' }> | undefined;
  let refusal: ClaimResult | undefined;
  let unanswered = remote.length;
  for (const claim of remote) {
    const answered: OnAnswer = (answer, answeredUs) => {
      if (answer.kind !== 'charged') refusal ??= answer;
      else {
        charged.push(claim);
        if (!latest || answer.startsAtUs > latest.startsAtUs) latest = answer;
      }
      if (--unanswered > 0) return;
      if (refusal) for (const each of charged) each.giveBack(answeredUs);
      done(refusal ?? latest!, answeredUs);
    };
    ask([claim], horizonUs > 0 && !claim.terms.limit.resets ? { horizonUs } : {}, answered, nowUs);
  }
}

function ask(claims: readonly Claim[], options: AskOptions, done: OnAnswer, nowUs: number): void {
  const answered: OnAnswer = (answer, answeredUs) => {
    for (const claim of claims) {
      if (claim === answer.askedAbout) claim.askedBecause = answer.askedBecause;
      else if (answer.askedBecause) claim.askedBecause ??= 'otherLimit';
      claim.inOutage = answer.inOutage;
      if (answer.kind === 'charged') claim.markCharged();
      claim.look(answeredUs);
    }
    done(answer, answeredUs);
  };
  claims[0]!.source.ledger!.ask(claims, options, answered, nowUs);
}
