// How often a session's agent has been sent back since a person last spoke to it.
import { sql } from "../../store/sql.ts";
import type { Store } from "../../store/store.ts";

export interface Returns {
  returns: number;
  /** Returns in a row after which the workspace was as before. */
  stalls: number;
  fingerprint: string;
}

export interface Session {
  path: string;
  id: string;
}

export function returnsOf(store: Store, { path, id }: Session): Promise<Returns | undefined> {
  return store.get(
    sql`SELECT returns, stalls, fingerprint FROM goal_hook_returns WHERE path = ${path} AND session = ${id}`,
  );
}

export async function recordReturns(store: Store, { path, id }: Session, next: Returns | undefined): Promise<void> {
  const forget = sql`DELETE FROM goal_hook_returns WHERE path = ${path} AND session = ${id}`;
  if (!next) return void (await store.run(forget));
  await store.batch([
    forget,
    sql`INSERT INTO goal_hook_returns (path, session, returns, stalls, fingerprint)
      VALUES (${path}, ${id}, ${next.returns}, ${next.stalls}, ${next.fingerprint})`,
  ]);
}
