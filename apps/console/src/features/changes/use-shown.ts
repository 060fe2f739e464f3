import { useState } from 'react';
import type { MorePages } from '../../ui/data-table';

const FIRST_SHOWN = 50;
const MORE_SHOWN = 250;

/** The start of a list that is all in memory, and the rest on request. */
export function useShown<Item>(items: Item[]): { shown: Item[]; more: MorePages } {
  const [count, setCount] = useState(FIRST_SHOWN);
  return {
    shown: items.slice(0, count),
    more: {
      hasNextPage: items.length > count,
      isFetching: false,
      isFetchingNextPage: false,
      isError: false,
      fetchNextPage: () => setCount(count + MORE_SHOWN),
    },
  };
}
