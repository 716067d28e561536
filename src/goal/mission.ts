// A goal as what an agent in purpose mode works for.
import type { Mission } from "../governance/gateway/binding.ts";
import { sql } from "../store/sql.ts";
import type { Store } from "../store/store.ts";
import { codeOf } from "../support/errors.ts";
import { realLocation } from "./journal/file.ts";
import { hasChecks } from "./journal/rules.ts";
import type { Goal } from "./journal/schema.ts";
import { readGoal } from "./read.ts";

/** Nothing for a goal that has no check. */
export function missionOf(store: Store, key: string, goal: Goal): Mission | undefined {
  const qualifies = sql`SELECT 1 FROM goals WHERE key = ${key} AND state = 'active' AND is_current = 1 ${store.forUpdate}`;
  return hasChecks(goal) ? { goal: key, qualifies } : undefined;
}

export async function missionAt(store: Store, journalPath: string): Promise<Mission | undefined> {
  try {
    const { row, journal } = await readGoal({ store, path: realLocation(journalPath) });
    return row && missionOf(store, row.key, journal().goal);
  } catch (error) {
    if (codeOf(error) === "journal_io") return undefined;
    throw error;
  }
}
