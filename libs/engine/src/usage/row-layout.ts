/** The counts that most calls touch are packed, a row per key. */
export const ADMITTED = 0;
export const EXHAUSTED = 2;
/** Each of those two is followed by its tokens. */
export const TOKENS = 1;
export const LOWEST = 4;
/** How the calls were spread, in cost and in time, which a what-if replay needs. */
export const SQUARED_TOKENS = 5;
export const FIRST_US = 6;
export const LAST_US = 7;
export const ROW_CELLS = 8;
