/** Below this, products of whole numbers and the floor of their quotients are exact in a double. */
export const EXACT_BELOW = 2 ** 52;

/** ⌊(a × b + c) ÷ divisor⌋ for whole numbers with a non-negative total, however large the product. */
export function quotient(a: number, b: number, c: number, divisor: number): number {
  const product = a * b;
  const isExact = product < EXACT_BELOW && product + c < EXACT_BELOW;
  return isExact ? Math.floor((product + c) / divisor) : largeQuotient(a, b, c, divisor);
}

function largeQuotient(a: number, b: number, c: number, divisor: number): number {
  return Number((BigInt(a) * BigInt(b) + BigInt(c)) / BigInt(divisor));
}

/** What `quotient` leaves over. */
export function remainder(a: number, b: number, c: number, divisor: number): number {
  const total = a * b + c;
  if (total < EXACT_BELOW) return total - Math.floor(total / divisor) * divisor;
  return Number((BigInt(a) * BigInt(b) + BigInt(c)) % BigInt(divisor));
}
