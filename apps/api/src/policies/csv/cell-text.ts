/*
 * A spreadsheet runs a cell that starts with = + - or @. An apostrophe in front stops that. A cell
 * also starts after a semicolon, tab or line break if the reader's locale splits the file there.
 * Text that already has such an apostrophe gets one more, so reading it back is never in doubt.
 */
const CELL_START = String.raw`(?<=^|[;\t\r\n])`;
const FORMULA = String.raw`(?=['" ]*[=+\-@＝＋－＠])`;
const CONTROL = String.raw`(?='*[\t\r])`;
const NEEDS_APOSTROPHE = new RegExp(`${CELL_START}${FORMULA}|^${CONTROL}`, 'g');
const ADDED_APOSTROPHE = new RegExp(`${CELL_START}'${FORMULA}|^'${CONTROL}`, 'g');

/** No encoding can hold half of a surrogate pair, so such text is written as a JSON string. */
const JSON_MARK = 'json:';
const AS_JSON = /^json:"(?:[^"\\\p{Cc}]|[\x7f-\x9f]|\\["\\bfnrt]|\\u[\da-f]{4})*"$/u;
const HALF_A_PAIR = /\p{Surrogate}/u;

export function toCell(text: string): string {
  if (HALF_A_PAIR.test(text) || AS_JSON.test(text)) return toJsonCell(text);
  return text.replace(NEEDS_APOSTROPHE, "'");
}

export function toJsonCell(text: string): string {
  return (JSON_MARK + JSON.stringify(text)).replace(NEEDS_APOSTROPHE, "'");
}

export function fromCell(cell: string): string {
  const text = cell.includes("'") ? cell.replace(ADDED_APOSTROPHE, '') : cell;
  return text.startsWith(JSON_MARK) && AS_JSON.test(text)
    ? (JSON.parse(text.slice(JSON_MARK.length)) as string)
    : text;
}
