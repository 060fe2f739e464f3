import { fromJsonForm, needsJsonForm, toJsonForm } from '@spillway/contracts';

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

export function toCell(text: string): string {
  return needsJsonForm(text) ? toJsonCell(text) : text.replace(NEEDS_APOSTROPHE, "'");
}

export function toJsonCell(text: string): string {
  return toJsonForm(text).replace(NEEDS_APOSTROPHE, "'");
}

export function fromCell(cell: string): string {
  return fromJsonForm(cell.includes("'") ? cell.replace(ADDED_APOSTROPHE, '') : cell);
}
