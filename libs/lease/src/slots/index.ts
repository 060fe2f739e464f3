export { applySlotAsks, type HolderAsk, type SlotEntry, type SlotResult } from './entry';
export { SlotHolder, type SlotHolderOptions } from './slot-holder';
export { later } from './later';
export { SLOT_LAPSE_US } from './timing';
