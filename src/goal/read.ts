import { existsSync } from "node:fs";
import { dirname, resolve } from "node:path";
import type { Store } from "../store/store.ts";
import { RuntimeError } from "../support/errors.ts";
import { lock, tryLock } from "./journal/file.ts";
import { stagedPath } from "./journal/paths.ts";
import { observeGoal } from "./observed.ts";
import type { GoalRow } from "./records.ts";
import { type GoalLocation, inspect, type Reading, type Unreadable } from "./standing.ts";

const REMEDY = 'Run "agent-runtime goal restore" to rewrite it from the store';
const REMEDIES = `${REMEDY}, or "agent-runtime goal import" to accept the file`;

/** A reading that is the store's latest word, from which a change can start. */
export type Head = Reading & { row: GoalRow };

/** Reads a goal without waiting for writers, unless one may be why the file looks wrong. */
export async function readGoal(location: GoalLocation<Store | undefined>, { adopt = true } = {}): Promise<Reading> {
  const { store, path } = location;
  const staged = (): boolean => existsSync(stagedPath(path));
  let found = await inspect(location);
  const suspect = found.standing !== "current" && found.standing !== "new";
  const needsCare = staged() || (suspect ? found.row !== undefined : adopt && found.standing === "new");
  if (store && needsCare) {
    // A folder that cannot be written to has no writers either.
    using held = await tryLock(path, suspect ? undefined : 0).catch(() => undefined);
    if (held) found = await catchUp({ store, path }, adopt);
  }
  if ("why" in found) throw unreadable(path, found);
  return found;
}

/** Takes the journal's lock, and clears up after a writer that was killed. */
export async function lockGoal(location: GoalLocation): Promise<Disposable> {
  const held = await lock(location.path);
  try {
    await clearUp(location);
    return held;
  } catch (error) {
    held[Symbol.dispose]();
    throw error;
  }
}

/** The goal as it can be changed. The caller holds the lock. */
export async function readHead(location: GoalLocation): Promise<Head> {
  const found = await catchUp(location, true);
  if ("why" in found) throw unreadable(location.path, found);
  if (found.standing !== "current" || !found.row) throw new RuntimeError("conflict", earlierNote(location.path, found));
  await observeGoal(location.store, found.row, found.journal);
  return { ...found, row: found.row };
}

/** The goal as it could be changed, for a caller that is not about to. */
export async function currentHead(location: GoalLocation): Promise<Head> {
  using _lock = await lockGoal(location);
  return await readHead(location);
}

async function clearUp(location: GoalLocation): Promise<void> {
  if (existsSync(stagedPath(location.path))) await (await import("./foreign.ts")).settleStaged(location);
}

async function catchUp(location: GoalLocation, adopt: boolean): Promise<Reading | Unreadable> {
  await clearUp(location);
  const found = await inspect(location);
  if (found.standing !== "new" || !adopt) return found;
  return { ...found, standing: "current", row: await (await import("./foreign.ts")).adopt(location, found, "adopt") };
}

function unreadable(path: string, { standing, row, why }: Unreadable): RuntimeError {
  if (standing === "edited") {
    return new RuntimeError(
      "conflict",
      `${path} does not follow from revision ${row?.revision} in the store: ${why}. ${REMEDIES}`,
    );
  }
  const remedy = row ? REMEDY : 'Start a goal with "agent-runtime goal init", or name its file with --journal';
  return new RuntimeError("journal_io", `${path} does not exist. ${remedy}`);
}

export function earlierNote(path: string, { row, journal }: Reading): string {
  return `${path} is an earlier revision (${journal().revision}) from the store's history, and not its latest (${row?.revision}). ${REMEDIES}`;
}

/** Where the goal's work lies. A journal that does not say, and that this store did not start, means the current folder. */
export function workspaceOf(path: string, { journal, row }: Pick<Reading, "journal" | "row">): string {
  const recorded = journal().goal.workspace ?? row?.workspace;
  return recorded ? resolve(dirname(path), recorded) : process.cwd();
}
