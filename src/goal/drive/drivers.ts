import { sql } from "../../store/sql.ts";
import type { Store } from "../../store/store.ts";
import { isDriven } from "./lock.ts";

function unfinishedDrives(store: Store): Promise<{ key: string; path: string }[]> {
  return store.all(sql`SELECT key, path FROM goal_drives JOIN goals ON goals.key = goal_drives.goal
    WHERE status = 'driving' AND is_current = 1`);
}

/** By goal, what has become of each drive that has neither paused nor completed. */
export async function driversIn(store: Store): Promise<Map<string, "alive" | "lost">> {
  const probe = async ({ key, path }: { key: string; path: string }): Promise<[string, "alive" | "lost"]> => [
    key,
    (await isDriven({ store, path })) ? "alive" : "lost",
  ];
  const probed = await Promise.all((await unfinishedDrives(store)).map(probe));
  // A driver that stopped in good order meanwhile has let go of its lock too.
  const unfinished = new Set((await unfinishedDrives(store)).map(({ key }) => key));
  return new Map(probed.filter(([key]) => unfinished.has(key)));
}
