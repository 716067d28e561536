import { type SqlValue, Statement } from "./sql.ts";

/** One step along the templates and values that make up a statement. */
interface Shape<T> {
  afterValue?: Shape<T>;
  afterTemplate?: WeakMap<readonly string[], Shape<T>>;
  entry?: T;
}

/** Finds what was made for a statement by the templates that built it, which is much quicker than by its text. */
export class StatementCache<T> {
  readonly #root: Shape<T> = {};
  readonly #byText = new Map<string, T>();

  constructor(
    private readonly placeholder: (position: number) => string,
    private readonly make: (text: string) => T,
  ) {}

  /** The statement's values are appended to `bound`. */
  get(statement: Statement, bound: SqlValue[]): T {
    const shape = follow(this.#root, statement, bound);
    shape.entry ??= this.#byText.getOrInsertComputed(statement.render(this.placeholder, []), this.make);
    return shape.entry;
  }

  entries(): Iterable<T> {
    return this.#byText.values();
  }
}

function follow<T>(from: Shape<T>, { parts, values }: Statement, bound: SqlValue[]): Shape<T> {
  from.afterTemplate ??= new WeakMap();
  let shape = from.afterTemplate.get(parts) ?? from.afterTemplate.getOrInsert(parts, {});
  for (const value of values) {
    if (value instanceof Statement) {
      shape = follow(shape, value, bound);
    } else {
      bound.push(value);
      shape = shape.afterValue ??= {};
    }
  }
  return shape;
}
