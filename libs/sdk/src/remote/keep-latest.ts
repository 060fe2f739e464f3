/** Sets an entry of a bounded map. The one that was set longest ago makes room. */
export function keepLatest<Value>(
  map: Map<string, Value>,
  id: string,
  value: Value,
  most: number,
): void {
  map.delete(id);
  if (map.size >= most) map.delete(map.keys().next().value!);
  map.set(id, value);
}
