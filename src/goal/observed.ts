// Where a goal's history meets whoever observes it.
import { currentScope } from "../events/scope.ts";
import type { Store } from "../store/store.ts";
import type { Journal } from "./journal/schema.ts";
import type { GoalRow } from "./records.ts";

/** Tells the observer, if there is one, where the goal stands. `committed` is the action that has just put it there. */
export async function observeGoal(
  store: Store,
  row: GoalRow,
  journal: () => Journal,
  committed?: string,
): Promise<void> {
  const scope = currentScope();
  if (!scope) return;
  // What could not be read now is told the next time.
  await (await import("./events.ts")).reportGoal(scope, store, row, journal(), committed).catch(() => {});
}
