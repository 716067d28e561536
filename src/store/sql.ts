export type SqlValue = string | number | Uint8Array | null;

/** SQL text with its values kept apart, so that no value can become SQL. */
export class Statement {
  constructor(
    readonly parts: readonly string[],
    readonly values: readonly (SqlValue | Statement)[],
  ) {}

  /** The text, with `placeholder(n)` for the nth value, counted from 1. Values are appended to `bound`. */
  render(placeholder: (position: number) => string, bound: SqlValue[]): string {
    let text = this.parts[0] ?? "";
    this.values.forEach((value, index) => {
      text += value instanceof Statement ? value.render(placeholder, bound) : placeholder(bound.push(value));
      text += this.parts[index + 1];
    });
    return text;
  }
}

/** Tags SQL that runs unchanged on SQLite and PostgreSQL. An interpolated statement is spliced in. */
export function sql(parts: TemplateStringsArray, ...values: (SqlValue | Statement)[]): Statement {
  return new Statement(parts, values);
}

/** A non-empty comma-separated list, for `IN (…)` and `VALUES …`. */
export function list(values: readonly (SqlValue | Statement)[]): Statement {
  return new Statement(["", ...values.slice(1).map(() => ", "), ""], values);
}
