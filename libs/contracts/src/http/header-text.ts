const UTF8 = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true });
const HIGH_BYTE = /[\x80-\xff]/;
const BEYOND_A_BYTE = /[\u0100-\uffff]/;

/**
 * A header's value as the text that its sender meant. Servers hand over one character for each
 * byte, so the UTF-8 of "müller" arrives as "mÃ¼ller". What is not UTF-8 is returned as it is: a
 * browser sends Latin-1, and a serverless gateway has decoded the value already.
 */
export function headerText(value: string): string;
export function headerText(value: string | null | undefined): string | undefined;
export function headerText(value: string | null | undefined): string | undefined {
  if (!value || !HIGH_BYTE.test(value) || BEYOND_A_BYTE.test(value)) return value ?? undefined;
  try {
    return UTF8.decode(Uint8Array.from(value, (byte) => byte.charCodeAt(0)));
  } catch {
    return value;
  }
}
