// Task results, journals and events are formats of a Go program, whose encoder escapes a little more than ours.
// Searching for one character at a time is several times quicker than one pass of a regular expression.

export function goJson(value: unknown, indent?: number): string {
  return JSON.stringify(value, null, indent).replaceAll("\u2028", "\\u2028").replaceAll("\u2029", "\\u2029");
}

/** Escapes `<`, `>` and `&` in JSON text. */
export function escapeHtml(json: string): string {
  return json.replaceAll("<", "\\u003c").replaceAll(">", "\\u003e").replaceAll("&", "\\u0026");
}
