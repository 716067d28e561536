import { RuntimeError } from "../../support/errors.ts";
import { governance } from "../migrations/002-governance.ts";
import type { Migration } from "../migrations/dialect.ts";
import { MIGRATIONS } from "../migrations/index.ts";
import { type Statement, sql } from "../sql.ts";
import { parseAddress } from "./address.ts";
import { appliedCount, changeSchema, scriptOf, versionOf } from "./migrate.ts";
import { PostgresStore } from "./store.ts";

export interface RollbackRequest {
  /** The version that the store is expected to be at. */
  from: number;
  /** `agent-runtime/VERSION/SCHEMA`. */
  confirmation?: string;
  allowDataLoss: boolean;
}

/** What no confirmation may destroy. */
const GUARDS = new Map<Migration, { evidence: Statement; reason: string }>([
  [
    governance,
    {
      evidence: sql`SELECT 1 AS found FROM agent_history WHERE head NOT LIKE '%"status":"suspended"%' LIMIT 1`,
      reason: "an agent has been activated, and its history and spending must outlast any rollback",
    },
  ],
]);

function refusal(message: string): RuntimeError {
  return new RuntimeError("rollback_refused", message);
}

function tablesOf(migration: Migration): string[] {
  return Array.from(scriptOf(migration).matchAll(/CREATE TABLE (\w+)/g), ([, name = ""]) => name);
}

/** Undoes the latest migration by dropping the tables that it made, and names them. */
export async function rollBack(location: string, request: RollbackRequest): Promise<string[]> {
  const store = new PostgresStore(parseAddress(location));
  try {
    if (!(await versionOf(store))) throw refusal(`${store.location} has no migration to roll back`);
    return await changeSchema(store, async (queries) => {
      const version = await appliedCount(store, queries);
      const migration = MIGRATIONS[version - 1];
      if (!migration || version !== request.from) {
        throw refusal(`${store.location} is at version ${version}, not ${request.from}`);
      }
      const tables = tablesOf(migration);
      const confirmation = `agent-runtime/${version}/${store.address().schema}`;
      if (request.confirmation !== confirmation || !request.allowDataLoss) {
        throw refusal(`this deletes ${tables.join(", ")}; to go on, add --confirm ${confirmation} --allow-data-loss`);
      }
      // Nothing may be written between the guard's look and the drop.
      for (const table of tables) await queries.send({ text: `LOCK TABLE ${table}` });
      const guard = GUARDS.get(migration);
      if (guard && (await queries.get(guard.evidence))) throw refusal(`version ${version} stays: ${guard.reason}`);
      for (const table of tables) await queries.send({ text: `DROP TABLE ${table} CASCADE` });
      await queries.run(sql`DELETE FROM migrations WHERE version = ${version}`);
      return tables;
    });
  } finally {
    await store.close();
  }
}
