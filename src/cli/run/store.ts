import { noSuchRun } from "../../run/runs.ts";
import type { RunStore } from "../../run/store/run-store.ts";
import { sqlRunStore } from "../../run/store/sql-run-store.ts";
import { openExistingStore } from "../../store/open.ts";
import type { Store } from "../../store/store.ts";

/** For commands about a run that should exist. They never create the store. */
export async function withRuns<T>(
  args: { id: string; store?: string },
  use: (runs: RunStore, store: Store) => Promise<T>,
): Promise<T> {
  const store = await openExistingStore(args.store);
  if (!store) throw noSuchRun(args.id);
  return use(sqlRunStore(store), store).finally(() => store.close());
}
