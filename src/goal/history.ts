import { sql } from "../store/sql.ts";
import type { Store } from "../store/store.ts";
import { RuntimeError } from "../support/errors.ts";
import { type Turn, turnsOf } from "./drive/turns.ts";
import type { CheckOutcome } from "./proof/checks.ts";
import { latestOutcomes } from "./proof/verdicts.ts";
import { readGoal } from "./read.ts";
import { type GoalRow, goalByKey } from "./records.ts";
import { knownGoal } from "./repair.ts";
import { type Revision, revisionsOf } from "./revisions.ts";
import type { GoalLocation } from "./standing.ts";

export interface GoalSummary
  extends Pick<GoalRow, "id" | "key" | "state" | "phase" | "revision" | "created_at" | "updated_at"> {
  journal: string;
  /** False once another goal has taken its journal's place. */
  current: boolean;
  turns: number;
  /** Why its drive last paused, if that is how it stands. */
  paused?: { reason: string; message: string };
}

export interface History {
  goal: string;
  key: string;
  journal: string;
  revisions: Revision[];
  turns: Turn[];
  /** The latest run of each check. */
  checks: CheckOutcome[];
}

/** Every goal in the store, the latest first. */
export async function listGoals(store: Store): Promise<GoalSummary[]> {
  const rows = await store.all<GoalRow & { turns: number; reason: string | null; message: string }>(sql`
    SELECT goals.*, reason, message, (SELECT count(*) FROM goal_turns WHERE goal_turns.goal = goals.key AND counted = 1) AS turns
    FROM goals LEFT JOIN goal_drives ON goal_drives.goal = goals.key`);
  return rows
    .sort((a, b) => Date.parse(b.updated_at) - Date.parse(a.updated_at))
    .map(({ id, key, path, state, phase, revision, is_current, turns, reason, message, created_at, updated_at }) => ({
      ...{ id, key, journal: path, state, phase, revision, current: is_current === 1, turns, created_at, updated_at },
      ...(reason && { paused: { reason, message } }),
    }));
}

/** The goal with this `key`, or else the one at the location. Its history can be read whatever has become of its file. */
export async function goalWithHistory(location: GoalLocation, key?: string): Promise<GoalRow> {
  if (key === undefined) return (await readGoal(location).catch(() => undefined))?.row ?? knownGoal(location);
  const goal = await goalByKey(location.store, key);
  if (!goal) throw new RuntimeError("not_found", `no goal has the key "${key}"; see "agent-runtime goal list"`);
  return goal;
}

export async function historyOf(store: Store, goal: GoalRow): Promise<History> {
  return {
    goal: goal.id,
    key: goal.key,
    journal: goal.path,
    revisions: await revisionsOf(store, goal),
    turns: await turnsOf(store, goal.key),
    checks: await latestOutcomes(store, goal.key),
  };
}
