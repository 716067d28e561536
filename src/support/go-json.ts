// Task results, journals and events are formats of a Go program, whose encoder escapes a little more than ours.

function escapeCharacter(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

export function goJson(value: unknown, indent?: number): string {
  return JSON.stringify(value, null, indent).replace(/[\u2028\u2029]/g, escapeCharacter);
}

/** Escapes `<`, `>` and `&` in JSON text. */
export function escapeHtml(json: string): string {
  return json.replace(/[<>&]/g, escapeCharacter);
}
