/** A holder restates its slots and its places in line this often. */
export const SLOT_RENEWAL_MS = 1000;
/** What has not been restated for this long is taken to be a dead instance's. */
export const SLOT_LAPSE_US = 4e6;
