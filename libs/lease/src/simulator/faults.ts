import type { SimulatedFleet } from './fleet';
import type { Random } from './random';

const LONGEST_FAULT_US = 70e6;

export type FaultSpan = readonly [fromUs: number, untilUs: number];

/** Schedules faults and deploys over the next `spanUs`. Returns the spans that the faults disturb. */
export function scheduleFaults(
  fleet: SimulatedFleet,
  { faults, deploys, spanUs }: { faults: number; deploys: number; spanUs: number },
  random: Random,
): FaultSpan[] {
  const { timeline } = fleet;
  const spans = Array.from({ length: faults }, (): FaultSpan => {
    const atUs = timeline.nowUs + random.between(0, spanUs);
    // Lengths are spread over orders of magnitude: inside a round trip, a time-out or a lease.
    const forUs = Math.min(spanUs, 1000 * (LONGEST_FAULT_US / 1000) ** random.between(0, 1));
    timeline.at(atUs, () => strike(fleet, forUs, random));
    return [atUs, atUs + 2 * forUs + 1e6];
  });
  for (let count = 0; count < deploys; count++) {
    timeline.after(random.between(0, spanUs), () => deploy(fleet, random));
  }
  return spans;
}

function deploy(fleet: SimulatedFleet, random: Random): void {
  const index = random.below(fleet.instances.length);
  random.pick([
    () => fleet.join(),
    () => fleet.instances.length > 1 && fleet.leave(index, true),
    () => fleet.replace(index, true),
  ])();
}

function strike(fleet: SimulatedFleet, forUs: number, random: Random): void {
  const index = random.below(fleet.instances.length);
  const instance = fleet.instances[index]!;
  const onReplicas = [
    () => fleet.loseBroadcasts(random.pick([0.1, 1]), forUs),
    () => fleet.loseKeeper(forUs),
  ];
  random.pick([
    () => fleet.disconnect(index, forUs),
    () => fleet.disconnect(index, forUs, true),
    () => fleet.slowDown(index, forUs, forUs),
    () => {
      // An ask that is overtaken by its own retry.
      fleet.slowDown(index, forUs, forUs);
      fleet.timeline.after(forUs / 2, () => fleet.disconnect(index % fleet.instances.length, 1000));
    },
    () => fleet.pause(index, forUs),
    () => fleet.freeze(index, forUs),
    // A signal that the process survives.
    () => instance.run(() => instance.holder.flush(instance.nowUs)),
    () => fleet.replace(index, false),
    () => fleet.replace(index, true),
    () => fleet.restartServer(forUs, true),
    () => fleet.restartServer(forUs, false),
    () => fleet.loseStore(forUs),
    () => changeLimit(fleet, random),
    () => changeLimit(fleet, random),
    ...(fleet.replicas.areSeveral ? onReplicas : []),
  ])();
}

function changeLimit(fleet: SimulatedFleet, random: Random): void {
  if (!fleet.server.isUp || fleet.options.plan || fleet.options.embed) return;
  const base = fleet.options.limit;
  fleet.changeLimit({
    ...base,
    capacity: Math.ceil(base.capacity * random.pick([0, 0.1, 0.5, 1, 1, 2])),
    refill: Math.ceil(base.refill * random.pick([0.5, 1, 1, 2])),
  });
}
