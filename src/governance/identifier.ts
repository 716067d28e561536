import { usageError } from "../support/errors.ts";

const NAME = "[A-Za-z0-9][A-Za-z0-9._:@/-]{0,511}";

export const IDENTIFIER_PATTERN = `^${NAME}$`;
export const IDENTIFIER_RULE = "must be 1 to 512 letters, digits and . _ : @ / -, starting with a letter or digit";

/** An identifier, or the start of one followed by `*`. */
export const NAME_OR_PREFIX_PATTERN = `^(?:${NAME}\\*?|\\*)$`;

const IDENTIFIER = new RegExp(IDENTIFIER_PATTERN);

export function identifier(what: string, text: string): string {
  if (IDENTIFIER.test(text)) return text;
  throw usageError(`${what} ${IDENTIFIER_RULE}, not ${JSON.stringify(text.slice(0, 80))}`);
}
