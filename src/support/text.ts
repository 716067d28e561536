const ELLIPSIS = "…";
const ELLIPSIS_BYTES = 3;

/** The start of `text`, in at most `maxBytes` of UTF-8. */
export function clip(text: string, maxBytes: number): string {
  if (Buffer.byteLength(text) <= maxBytes) return text;
  const { read } = new TextEncoder().encodeInto(text, new Uint8Array(maxBytes - ELLIPSIS_BYTES));
  return text.slice(0, read) + ELLIPSIS;
}

/** The end of `text`, in at most `maxBytes` of UTF-8. */
export function clipStart(text: string, maxBytes: number): string {
  if (Buffer.byteLength(text) <= maxBytes) return text;
  const end = Buffer.from(text.slice(-maxBytes)).subarray(ELLIPSIS_BYTES - maxBytes);
  return ELLIPSIS + end.toString().replace(/^\ufffd+/, "");
}

/** The first few of a list that may be long, for a message. */
export function some(items: readonly string[], most = 10): string {
  return items.slice(0, most).join(", ") + (items.length > most ? ` and ${items.length - most} more` : "");
}

/** The text as one word of a shell command, for a person to copy. */
export function shellWord(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}

export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? "" : "s"}`;
}
