// Drives in the store.

import type { JobBudget } from "../../governance/limits/job-budget.ts";
import { notDismissed } from "../../jobs/dismissals.ts";
import type { Job, Pause, PauseReason, Stop } from "../../jobs/job.ts";
import type { JobHandle, JobStore } from "../../jobs/lease.ts";
import { isFree, jobHandle, ownership } from "../../jobs/lease.ts";
import type { Store } from "../../store/store.ts";
import { type Statement, sql } from "../../store/store.ts";
import { conflict } from "../../support/errors.ts";
import { timestamp } from "../../support/time.ts";
import type { FenceSettings } from "../../task/fence/settings.ts";
import type { TaskManifest } from "../../task/schema.ts";
import type { ClientName } from "../clients/client.ts";
import type { Rules } from "../journal/rules.ts";
import type { GoalRow } from "../records.ts";

/** What a drive runs, and under which limits. It holds the names of variables, and never their values. */
export interface DriveDescription extends FenceSettings {
  /** The agent: a preset, to whose arguments `command` is added; or a Task manifest; or else `command` itself. */
  client?: ClientName;
  manifest?: TaskManifest;
  command?: string[];
  /** Variables to pass on. Their values are masked in the output that is kept. */
  env?: string[];
  turnTimeoutMs?: number;
  /** Over the goal's whole life. */
  maxTurns?: number;
  maxStalls?: number;
  /** Complete the goal although no check fails without the work, or it has none. */
  trustClaims?: boolean;
  /** The governed agent that answers for every turn. */
  agent?: string;
  tenant?: string;
  /** Caps on this goal alone, over its whole life. */
  budget?: JobBudget;
  /** The backlog that the goal is a member of, whose caps hold for it too. */
  backlog?: BacklogName & { key: string };
}

/** What tells one backlog from another. */
export interface BacklogName {
  /** The top of the user's work tree. */
  root: string;
  file: string;
  branch: string;
}

/** What a running drive is doing. */
export type Stage = { kind: "turn" | "checks" | "stopping" } | { kind: "waiting"; message: string; until: string };

export interface DriveRecord extends Job {
  description?: DriveDescription;
  stage?: Stage;
  /** When it last started, stopped or changed its stage. */
  changedAt?: string;
  /** What the verdict rests on. */
  rules: Rules;
  /** Turns in a row that changed nothing. */
  stalls: number;
  turns: number;
  /** Further turns, which do not count towards the most that a goal may have. */
  uncounted: number;
  /** Whether a person has said something that no turn has been given. */
  unread: boolean;
}

type DriveRow = Pick<DriveRecord, "status" | "attempt" | "stalls" | "turns" | "uncounted"> &
  Record<"description" | "details" | "message" | "question" | "stage" | "changed_at", string | null> & {
    rules: string;
    reason: PauseReason | null;
    unread: number;
  };

/** Whoever starts such a drive again has helped the agent, or decided that it deserves more tries. */
export const NEEDS_HELP = new Set<string | null | undefined>([
  "stalled",
  "blocked",
  "permission_denied",
  "tests_changed",
  "unproven",
  "flaky",
  "not_clean",
]);

function stopOf({ status, reason, message, details, question, unread }: DriveRow): Stop {
  if (status === "failed") return { error: JSON.parse(details ?? "{}") };
  if (status !== "suspended" || !reason) return {};
  const asks = reason === "blocked" && question;
  const answered = !asks && unread > 0 && NEEDS_HELP.has(reason);
  return {
    pause: {
      reason,
      message,
      ...JSON.parse(details ?? "{}"),
      ...(asks && { question }),
      ...(answered && { answered }),
    },
  };
}

async function findDrive(store: Store, goal: string): Promise<DriveRecord | undefined> {
  const row = await store.get<DriveRow>(sql`
    SELECT status, attempt, description, rules, stalls, reason, message, details, stage, changed_at,
      (SELECT count(*) FROM goal_turns WHERE goal = ${goal} AND counted = 1) AS turns,
      (SELECT count(*) FROM goal_turns WHERE goal = ${goal} AND counted = 0) AS uncounted,
      (SELECT question FROM goal_messages WHERE goal = ${goal} AND is_open = 1) AS question,
      (SELECT count(*) FROM goal_messages WHERE goal = ${goal} AND sender = 'person'
        AND number > (SELECT COALESCE(max(messages_read), 0) FROM goal_turns WHERE goal = ${goal} AND counted = 1)) AS unread
    FROM goal_drives WHERE goal = ${goal}`);
  if (!row) return undefined;
  const { status, attempt, stalls, turns, uncounted } = row;
  const description = JSON.parse(row.description ?? "null") ?? undefined;
  return {
    status,
    attempt,
    description,
    stage: JSON.parse(row.stage ?? "null") ?? undefined,
    changedAt: row.changed_at ?? undefined,
    rules: JSON.parse(row.rules),
    stalls,
    turns,
    uncounted,
    unread: row.unread > 0,
    ...stopOf(row),
  };
}

/** Drives as jobs, by their goals' keys. */
export function driveStore(store: Store): JobStore<DriveRecord> {
  return { ...ownership(store, "drive"), find: (goal) => findDrive(store, goal) };
}

export function driveJob(store: Store, goal: string): JobHandle<DriveRecord> {
  return jobHandle(store, "drive", driveStore(store), goal);
}

interface UnattendedDrive extends Pick<DriveRow, "status" | "reason"> {
  key: string;
  /** The key of the backlog that its goal is in. */
  backlog?: string;
  /** 1 if it waits for an answer. */
  asks: number;
}

/** The drives that may need a person, newest first. Whoever stopped one has dealt with it. */
export async function unattendedDrives(store: Store): Promise<UnattendedDrive[]> {
  const rows = await store.all<UnattendedDrive & Pick<DriveRow, "description">>(sql`
    SELECT key, status, reason, description,
      CASE WHEN reason = 'blocked' AND key IN (SELECT goal FROM goal_messages WHERE is_open = 1) THEN 1 ELSE 0 END AS asks
    FROM goal_drives JOIN goals ON goals.key = goal
    WHERE is_current = 1 AND status IN ('suspended', 'failed', 'running') AND COALESCE(reason, '') <> 'stopped'
      AND goal NOT IN (SELECT goal FROM backlog_goals WHERE state <> 'open' AND goal IS NOT NULL)
      AND ${notDismissed("drive", sql`goal`, sql`attempt`)}
    ORDER BY COALESCE(changed_at, updated_at) DESC`);
  return rows.map(({ description, ...row }) => ({ ...row, backlog: JSON.parse(description ?? "null")?.backlog?.key }));
}

export async function refuseIfDriven(store: Store, { key, path }: Pick<GoalRow, "key" | "path">): Promise<void> {
  if (!(await isFree(driveStore(store), key)))
    throw conflict(`another process is driving the goal in ${path}; wait for it, or stop it`);
}

/** Gives a row only while this attempt has the drive. */
export function drivePrecondition(store: Store, goal: string, attempt: number): Statement {
  return sql`SELECT 1 FROM goal_drives WHERE goal = ${goal} AND attempt = ${attempt} AND status = 'running' ${store.forUpdate}`;
}

/** Writes the drive whole, provided that it is still at the attempt `after`. False if a rival has claimed it since. */
export async function writeDrive(
  store: Store,
  goal: string,
  after: number,
  { status, attempt, description, rules, pause, error }: Omit<DriveRecord, "stalls" | "turns" | "uncounted" | "unread">,
  at = timestamp(),
): Promise<boolean> {
  const { reason = null, message = null, question: _, answered: __, ...details } = pause ?? {};
  const written = await store.run(sql`
    INSERT INTO goal_drives (goal, status, attempt, description, rules, stalls, reason, message, details, changed_at)
    VALUES (${goal}, ${status}, ${attempt}, ${JSON.stringify(description) ?? null}, ${JSON.stringify(rules)}, 0,
      ${reason}, ${message}, ${JSON.stringify(error ?? details)}, ${at})
    ON CONFLICT (goal) DO UPDATE SET status = excluded.status, attempt = excluded.attempt, rules = excluded.rules,
      description = excluded.description, reason = excluded.reason, message = excluded.message, details = excluded.details,
      stage = NULL, changed_at = excluded.changed_at,
      stalls = ${NEEDS_HELP.has(reason) ? sql`0` : sql`goal_drives.stalls`}
    WHERE goal_drives.attempt = ${after}`);
  return written > 0;
}

/** For a goal that was proven, and has more to do. */
export function reopenDrive(goal: string): Statement {
  return sql`UPDATE goal_drives SET status = 'created' WHERE goal = ${goal} AND status = 'completed'`;
}

export function setRules(goal: string, rules: Rules): Statement {
  return sql`UPDATE goal_drives SET rules = ${JSON.stringify(rules)} WHERE goal = ${goal}`;
}

export const STOPPED: Pause = { reason: "stopped", message: "It was stopped with goal stop" };
