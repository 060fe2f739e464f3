const PLANS = { free: { capacity: 1e9 }, pro: { capacity: 2e9 }, team: { capacity: 3e9 } };
const TRADES = ['Anvils', 'Widgets', 'Müller Söhne', 'Logistics', '東京商事'];

/** So roomy and so slow that no bucket empties, or fills and is forgotten. */
export const LIMIT = { capacity: 1e9, refill: 1, per: '1h', plans: PLANS };

export const POLICIES = Object.fromEntries(
  Array.from({ length: 10 }, (_, index) => [`policy-${index}`, { ...LIMIT, perCustomer: true }]),
);

/** In no order. Multiplying by an odd number keeps them distinct. */
export function idOf(index: number): string {
  return `cus_${(Math.imul(index, 0x9e3779b1) >>> 0).toString(16).padStart(8, '0')}`;
}

export function customersCsv(count: number): string {
  const plans = Object.keys(PLANS);
  const rows = Array.from({ length: count }, (_, index) => {
    const anchor = new Date(Date.UTC(2026, 0, 1) + index * 97_000).toISOString();
    const id = idOf(index);
    return [
      id,
      `${TRADES[(index + 4) % TRADES.length]} of ${id}`,
      plans[index % plans.length],
      anchor,
    ].join();
  });
  return `id,name,plan,billingAnchor\n${rows.join('\n')}\n`;
}
