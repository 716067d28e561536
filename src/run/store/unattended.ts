import { notDismissed } from "../../jobs/dismissals.ts";
import { type Store, sql } from "../../store/store.ts";

interface UnattendedRun {
  runId: string;
  tenant: string | null;
  /** 1 if it may well be alive, which only its lock can tell. */
  running: number;
  /** 1 if it waits for an answer. */
  asks: number;
}

/**
 * The runs that may need a person: those that ask something, oldest first, and then the others, newest first. Whoever
 * paused a run or rejected its approval has dealt with it.
 */
export function unattendedRuns(store: Store): Promise<UnattendedRun[]> {
  return store.all(sql`
    SELECT run_id AS "runId", tenant, CASE WHEN status = 'running' THEN 1 ELSE 0 END AS running,
      CASE WHEN stop LIKE '%"awaits":%' THEN 1 ELSE 0 END AS asks
    FROM runs
    WHERE status IN ('suspended', 'failed', 'interrupted', 'running') AND (status <> 'running' OR ticket IS NULL)
      AND stop NOT LIKE '{"pause":{"reason":"stopped"%' AND stop NOT LIKE '{"error":{"code":"rejected"%'
      AND ${notDismissed("run", sql`run_id`, sql`attempt`)}
    ORDER BY CASE WHEN stop LIKE '%"awaits":%' THEN id END NULLS LAST, id DESC`);
}
