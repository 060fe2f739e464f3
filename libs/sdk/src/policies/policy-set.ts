export { Snapshot, type PolicySet } from '@spillway/engine';
