// Undoes a store's latest migration, so that an older release can open it. The migration's data is lost.
import { Database } from "bun:sqlite";
import { RuntimeError, wrapError } from "../support/errors.ts";
import { ACTIVATIONS, governance } from "./migrations/002-governance.ts";
import { MIGRATIONS } from "./migrations/index.ts";
import { appliedCount, SQLITE } from "./sqlite-migrate.ts";

export interface Rollback {
  /** The version that the store is at, which is the one to undo. */
  version: number;
  /** `agent-runtime VERSION PATH`, so that it cannot be aimed at another store by accident. */
  confirmation: string;
  acceptDataLoss: boolean;
}

function refused(why: string): RuntimeError {
  return new RuntimeError("rollback_refused", `nothing was rolled back: ${why}`);
}

export function rollBackSqlite(path: string, { version, confirmation, acceptDataLoss }: Rollback): void {
  const expected = `agent-runtime ${version} ${path}`;
  if (confirmation !== expected || !acceptDataLoss) throw refused(`confirm "${expected}", and accept the loss of data`);
  try {
    using database = new Database(path, { readwrite: true });
    database.transaction(() => undo(database, version)).immediate();
  } catch (error) {
    throw wrapError(error, "store_io", `cannot roll back ${path}`);
  }
}

function undo(database: Database, version: number): void {
  const migration = MIGRATIONS[version - 1];
  if (!migration || appliedCount(database) !== version) throw refused(`the store is not at version ${version}`);
  if (migration === governance && database.query(ACTIVATIONS).get()) throw refused("an agent has been activated");
  for (const [, table] of migration(SQLITE).matchAll(/CREATE TABLE (\w+)/g)) database.run(`DROP TABLE ${table}`);
  database.run(`PRAGMA user_version = ${version - 1}`);
}
