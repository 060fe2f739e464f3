/** Text that its place cannot hold as it stands is written as `json:"…"`, in a CSV cell as in a path. */
const AS_JSON = /^json:"(?:[^"\\\p{Cc}]|[\x7f-\x9f]|\\["\\bfnrt]|\\u[\da-f]{4})*"$/u;
const JSON_MARK = 'json:';
/** No encoding can hold half of a surrogate pair. */
const HALF_A_PAIR = /\p{Surrogate}/u;
/** A URL drops the first two, and the third is another route. */
const NOT_IN_PATHS = ['.', '..', 'export'];

export const needsJsonForm = (text: string): boolean =>
  HALF_A_PAIR.test(text) || AS_JSON.test(text);

export const toJsonForm = (text: string): string => JSON_MARK + JSON.stringify(text);

/** Any other text stands for itself. */
export const fromJsonForm = (text: string): string =>
  text.startsWith(JSON_MARK) && AS_JSON.test(text)
    ? (JSON.parse(text.slice(JSON_MARK.length)) as string)
    : text;

/** A customer's path in the API, whatever its id. */
export function customerPath(id: string, rest = ''): string {
  const segment = NOT_IN_PATHS.includes(id) || needsJsonForm(id) ? toJsonForm(id) : id;
  return `/customers/${encodeURIComponent(segment)}${rest}`;
}
