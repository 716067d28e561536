// What the commands that deal with workers share.
import type { Host } from "../../run/adapters.ts";
import { isUrl, openStore, storeLocation } from "../../store/open.ts";
import type { Store } from "../../store/store.ts";
import { usageError } from "../../support/errors.ts";

export function openSharedStore(command: string, given: string | undefined): Promise<Store> {
  if (isUrl(storeLocation(given))) return openStore(given);
  throw usageError(`${command} needs a PostgreSQL store: pass --store postgres://… or set AGENT_RUNTIME_STORE`);
}

export function governanceIn(store: Store): Host["governance"] {
  return async ({ tenant, settings: { journal } }) =>
    (await import("../../library/governance.ts")).localGovernance(store, { tenant, journal });
}
