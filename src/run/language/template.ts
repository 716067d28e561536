import { lookUp, parseReference, type Reference } from "./reference.ts";
import type { State } from "./state.ts";
import { asText } from "./values.ts";

export const PLACEHOLDER = /\{\{([^{}]+)\}\}/g;

/** Text with `{{ placeholders }}`. Values are inserted once and never read as templates themselves. */
export class Template {
  readonly references: Reference[];
  /** The text before, between and after the references. */
  readonly #texts: string[];

  constructor(text: string) {
    const pieces = text.split(PLACEHOLDER);
    this.#texts = pieces.filter((_, index) => index % 2 === 0);
    this.references = pieces.filter((_, index) => index % 2 === 1).map(parseReference);
  }

  /** `encode` applies to the values alone. A missing or null value is empty. */
  render(state: State, encode: (value: string) => string = (value) => value): string {
    let text = this.#texts[0] ?? "";
    for (const [index, reference] of this.references.entries()) {
      text += encode(asText(lookUp(state, reference) ?? "")) + this.#texts[index + 1];
    }
    return text;
  }

  /** Like `render`, except that a lone placeholder keeps its value's type. */
  value(state: State): unknown {
    const [only, second] = this.references;
    return only && !second && this.#texts.every((text) => text === "")
      ? (lookUp(state, only) ?? "")
      : this.render(state);
  }
}
