export { SimulatedFleet } from './fleet';
export { arrivalsOf, play, recordedArrivals, type Arrival, type RecordedCall } from './load';
export { compareWithIdeal, overshootOf, shareInProcess, tokensOf } from './measure';
export { Random } from './random';
