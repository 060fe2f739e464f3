import {
  changesPeriod,
  limitInBrief,
  perMsOf,
  planOf,
  sameRate,
  subjectInWords,
  type EffectiveLimit,
  type FieldError,
  type LimitEffect,
} from '@spillway/contracts';
import { sameFields } from '../catalog/logged-change';
import { sameOverride } from '../catalog/stored-override';
import type { Draft, PolicyDraft } from '../changes/draft';
import type { Layer } from './limit-layers';

/** An effect, with what it was worked out from. */
export interface Assessment {
  share: PolicyDraft;
  effect: LimitEffect;
  before: Layer[];
  after: Layer[];
  parentLimit: EffectiveLimit | undefined;
}

const UNENFORCED = {
  shadow: 'is in shadow mode, so no limit or block is enforced: calls over it are only counted',
  off: 'is off, so no limit or block is enforced',
};

/** The effects that whoever made the change probably does not expect, a sentence each. */
export function effectWarnings(draft: Draft, assessments: Assessment[]): FieldError[] {
  const ofModes = draft.policies.flatMap(({ name, after, counts }) =>
    after && after.mode !== 'enforce' && counts.created + counts.updated > 0
      ? `The policy "${name}" ${UNENFORCED[after.mode]}`
      : [],
  );
  const ofEffects = assessments.flatMap((assessment) => {
    const { effect } = assessment;
    const surprises = [
      maskIn(effect),
      liftedBlockIn(assessment),
      rateChangeIn(assessment),
      aboveParentIn(assessment),
    ];
    return surprises.flatMap((words) =>
      words ? `In "${effect.policy}", ${subjectInWords(effect)} ${words}` : [],
    );
  });
  return [...ofModes, ...ofEffects].map((message) => ({ field: '', message }));
}

function maskIn({ masks, after }: LimitEffect): string | undefined {
  if (masks.includes('block')) return 'stays blocked, so this has no effect until the block ends';
  if (masks.includes('override'))
    return `has an override of ${limitInBrief(after!.phases.at(-1)!.limit)}, which comes before the customer's plan`;
  if (!masks.includes('temporary')) return undefined;
  const limit = limitInBrief(after!.phases[0]!.limit);
  return `keeps its temporary override of ${limit}, so the limit beneath it has no effect until that ends`;
}

function isWritten({ before }: Assessment, { override }: Layer): boolean {
  return override !== undefined && !before.some((layer) => sameOverride(layer.override, override));
}

/** As when a key of a blocked prefix is given a limit of its own. */
function liftedBlockIn(assessment: Assessment): string | undefined {
  const [[was], [now]] = [assessment.before, assessment.after];
  const isLifted =
    was?.limit.capacity === 0 && now && now.limit.capacity > 0 && isWritten(assessment, now);
  return isLifted ? 'was blocked, and this limit lifts the block' : undefined;
}

/** A raise that cannot be used in full. The parent's figures may not be for this caller to read. */
function aboveParentIn({ share, before, after, parentLimit }: Assessment): string | undefined {
  const [was, now] = [before[0]?.limit, after[0]?.limit];
  if (!parentLimit || !was || !now || now.resets !== parentLimit.resets) return undefined;
  const rateOf = (limit: EffectiveLimit): number => limit.refill / perMsOf(limit);
  const outgrows = (sizeOf: typeof rateOf): boolean =>
    sizeOf(now) > Math.max(sizeOf(was), sizeOf(parentLimit));
  if (!outgrows(rateOf) && !outgrows(({ capacity }) => capacity)) return undefined;
  const { policy, key } = share.after!.parent!;
  return `gets more than its parent "${policy}" allows the key ${JSON.stringify(key)}, and that limit still applies`;
}

/** A rate that changes though nobody typed a new one for it. */
function rateChangeIn(assessment: Assessment): string | undefined {
  const { share, effect, before, after } = assessment;
  if (!share.before || !share.after || effect.subject === 'policy') return undefined;
  const change = (was: Layer | undefined, now: Layer, cause: string): string | undefined =>
    was && was.limit.capacity > 0 && now.limit.capacity > 0 && !sameRate(was.limit, now.limit)
      ? `goes from ${limitInBrief(was.limit)} to ${limitInBrief(now.limit)}, since ${cause}`
      : undefined;

  const written = after.find((layer) => isWritten(assessment, layer));
  if (written) {
    const { refill, per, plan, expiresAt } = written.override!;
    if ((refill ?? per ?? plan) !== undefined) return undefined;
    const was = before.find(({ override, limit }) =>
      expiresAt ? limit.capacity > 0 : !override?.expiresAt,
    );
    const hadOwnRate = was && (was.plan ?? was.override?.refill ?? was.override?.per) !== undefined;
    return hadOwnRate ? change(was, written, "a rate that is left out is the policy's") : undefined;
  }
  if (!changesPeriod(share.before, share.after)) return undefined;
  const [oldPlan, newPlan] = [planOf(share.before, effect.name), planOf(share.after, effect.name)];
  if (effect.subject === 'plan' && !sameFields(oldPlan, newPlan)) return undefined;
  const cause = 'the policy\'s "per" changes, and it does not set both "refill" and "per" itself';
  return after.map((now, depth) => change(before[depth], now, cause)).find(Boolean);
}
