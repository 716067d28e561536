import type { Statement } from "./sql.ts";

export interface Queries {
  all<Row>(statement: Statement): Promise<Row[]>;
  get<Row>(statement: Statement): Promise<Row | undefined>;
  /** Resolves to the number of rows changed. */
  run(statement: Statement): Promise<number>;
}

/** What to write, given what was read, and what to tell the caller. */
export interface Amendment<T> {
  writes: Statement[];
  result: T;
}

/** Named locks that reach every machine, and are freed when their holder dies. */
export interface Locks {
  /** Undefined if it is held already, by this process or another. */
  hold(name: string): Promise<Disposable | undefined>;
  isHeld(name: string): Promise<boolean>;
}

/** The database port. Whatever a call has resolved is on disk. */
export interface Store extends Queries {
  /** An absolute file path, `:memory:`, or a URL with its password starred out. */
  readonly location: string;
  /** Appended to a `SELECT` to hold its rows until the transaction ends. */
  readonly forUpdate: Statement;
  /** The database's clock, in milliseconds since the epoch. */
  readonly now: Statement;
  /** Only where the database is a server. */
  readonly locks?: Locks;
  /** Commits all the statements or none, in one exchange with the database; resolves to the rows of each. */
  batch(statements: Statement[]): Promise<unknown[][]>;
  /** One transaction in two exchanges: runs `reads` in order, then commits what `decide` makes of their rows. */
  amend<T>(reads: Statement[], decide: (rows: unknown[][]) => Amendment<T>): Promise<T>;
  /** Commits unless `work` throws. Inside it, use only `queries`: the store itself may wait for the commit. */
  transaction<T>(work: (queries: Queries) => Promise<T>): Promise<T>;
  close(): Promise<void>;
}
