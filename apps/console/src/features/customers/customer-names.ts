import { MAX_NAMES_ASKED, type CustomerNames } from '@spillway/contracts';
import { useQuery } from '@tanstack/react-query';
import { api } from '../../data/api';

export const NAME_QUERY = 'customer name';
const FRESH_FOR_MS = 30_000;

interface Batch {
  keys: { policy: string; key: string }[];
  reply: Promise<CustomerNames>;
}

let open: Batch | undefined;

function newBatch(): Batch {
  const keys: Batch['keys'] = [];
  const reply = new Promise((resolve) => setTimeout(resolve)).then(() => {
    if (open?.keys === keys) open = undefined;
    return api.post<CustomerNames>('/customers/lookup', { body: { keys } });
  });
  return { keys, reply };
}

/** The rows that appear together ask together. */
async function nameOf(policy: string, key: string): Promise<string | null> {
  if (!open || open.keys.length >= MAX_NAMES_ASKED) open = newBatch();
  const index = open.keys.push({ policy, key }) - 1;
  return (await open.reply).names[index] ?? null;
}

/** The name of the customer whose id a key is, if its policy is per customer. */
export function useCustomerName(policy: string, key: string): string | undefined {
  const { data } = useQuery({
    queryKey: [NAME_QUERY, policy, key],
    queryFn: () => nameOf(policy, key),
    staleTime: FRESH_FOR_MS,
    refetchInterval: false,
  });
  return data ?? undefined;
}
