import { type Statement, sql } from "../../store/sql.ts";
import type { Store } from "../../store/store.ts";
import { some } from "../../support/text.ts";
import { Denial } from "../denial.ts";
import { settleAbandoned } from "./abandoned.ts";
import { parseHold, selectHolds } from "./records.ts";

/**
 * Commits the `writes` that close a Goal, unless an effect that was admitted for it is unresolved.
 * `lock` takes the row that its mission's `qualifies` reads, so that none is admitted meanwhile.
 */
export async function closeIfResolved(store: Store, goal: string, lock: Statement, writes: Statement[]): Promise<void> {
  const ofGoal = sql`goal = ${goal}`;
  await settleAbandoned(store, ofGoal);
  await store.amend([lock, selectHolds(ofGoal)], ([, rows = []]) => {
    const holds = rows.map(parseHold);
    if (!holds[0]) return { writes, result: undefined };
    const effects = some(holds.map(({ admitted }) => `"${admitted.effectId}"`));
    const message = `the goal cannot close while effects are unresolved: ${effects}. See: agent-runtime governance effects ${holds[0].agentId}`;
    const ownTurn = holds.some(({ standing }) => standing.diesWithHolder);
    const hint = ownTurn ? ". A running turn is one of them, so its agent reports closure on its output instead" : "";
    throw new Denial("effect_requires_reconciliation", message + hint, "unknown_effect");
  });
}
