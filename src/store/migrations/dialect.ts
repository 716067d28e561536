/** The few pieces of DDL that differ between databases. Everything else is `TEXT` and `BIGINT`. */
export interface Dialect {
  bytes: string;
  /** The type of a primary key that the database numbers upwards. */
  serialKey: string;
  /** Follows `CREATE TABLE (…)` to keep small rows in primary-key order, which saves an index write. */
  clustered: string;
  /** Statements that make the database refuse to update or delete the table's rows. */
  appendOnly(table: string): string;
}

export type Migration = (dialect: Dialect) => string;
