export { scheduleFaults, type FaultSpan } from './faults';
export { SimulatedFleet, type FleetOptions } from './fleet';
export type { SimulatedCall, SimulatedInstance } from './instance';
export { arrivalsOf, play, recordedArrivals, type Arrival, type RecordedCall } from './load';
export { compareWithIdeal, isAdmitted, overshootOf, shareInProcess, tokensOf } from './measure';
export { PromiseReport, checkBound } from './promises';
export { Random } from './random';
export { PARENT_POLICY, POLICY } from './server';
