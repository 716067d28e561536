import { sql } from "../store/sql.ts";
import type { Store } from "../store/store.ts";
import { RuntimeError } from "../support/errors.ts";
import { apply, type Change } from "./journal/change.ts";
import type { Journal } from "./journal/schema.ts";
import type { GoalRow, SnapshotAction } from "./records.ts";

export interface Revision {
  revision: number;
  action: SnapshotAction | Change["type"];
  at: string;
  digest: string;
  change?: Change;
}

/** The journal as it was at an entry of the history, by default the latest. */
export async function storedJournal(store: Store, goal: GoalRow, seq: number = goal.seq): Promise<Journal> {
  const [start, ...steps] = await store.all<{ snapshot: string; change: string; recorded_at: string }>(sql`
    SELECT snapshot, change, recorded_at FROM goal_revisions
    WHERE goal = ${goal.key} AND seq <= ${seq} AND seq >= (
      SELECT max(seq) FROM goal_revisions WHERE goal = ${goal.key} AND seq <= ${seq} AND change IS NULL)
    ORDER BY seq`);
  if (!start) throw new RuntimeError("store_io", `the store has lost the history of goal ${goal.id}`);
  let journal: Journal = JSON.parse(start.snapshot);
  for (const { change, recorded_at } of steps) journal = apply(journal, JSON.parse(change), recorded_at);
  return journal;
}

export async function journalAtRevision(store: Store, goal: GoalRow, revision: number): Promise<Journal> {
  const found = await store.get<{ seq: number }>(
    sql`SELECT seq FROM goal_revisions WHERE goal = ${goal.key} AND revision = ${revision} ORDER BY seq DESC LIMIT 1`,
  );
  if (!found) throw new RuntimeError("not_found", `the history of goal ${goal.id} has no revision ${revision}`);
  return storedJournal(store, goal, found.seq);
}

export async function wasRevision(store: Store, goal: GoalRow, digest: string): Promise<boolean> {
  return Boolean(
    await store.get(sql`SELECT 1 AS found FROM goal_revisions WHERE goal = ${goal.key} AND digest = ${digest}`),
  );
}

export async function revisionsOf(store: Store, goal: GoalRow): Promise<Revision[]> {
  const rows = await store.all<Omit<Revision, "change"> & { change: string | null }>(
    sql`SELECT revision, action, recorded_at AS at, digest, change FROM goal_revisions WHERE goal = ${goal.key} ORDER BY seq`,
  );
  return rows.map(({ change, ...row }) => ({ ...row, ...(change && { change: JSON.parse(change) }) }));
}
