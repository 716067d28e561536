import { resolve } from "node:path";
import { RuntimeError } from "../support/errors.ts";
import { openSqlite } from "./sqlite.ts";
import type { Store } from "./store.ts";

/** `given`, else `AGENT_RUNTIME_STORE`, else the default under the user's state folder. */
export function storeLocation(given?: string, env: Record<string, string | undefined> = process.env): string {
  const location = given || env.AGENT_RUNTIME_STORE;
  if (location) return isFile(location) ? resolve(location) : location;
  const stateHome = env.XDG_STATE_HOME?.startsWith("/") ? env.XDG_STATE_HOME : env.HOME && `${env.HOME}/.local/state`;
  if (!stateHome) {
    throw new RuntimeError(
      "store_io",
      "there is no place for the store: set HOME or AGENT_RUNTIME_STORE, or pass --store",
    );
  }
  return resolve(stateHome, "agent-runtime/state.db");
}

/** A mistyped URL or a libpq connection string counts, so that no file is ever named after a password. */
export function isUrl(location: string): boolean {
  return /:\/\/|^postgres(ql)?:|(^|\s)(host|password)=/.test(location);
}

export function isFile(location: string): boolean {
  return location !== ":memory:" && !isUrl(location);
}

/** A password, or any parameter that might be one, must not be handed on. */
export function holdsCredential(location: string): boolean {
  if (isFile(location)) return false;
  const url = URL.parse(location);
  return !url || Boolean(url.password) || /pass|key|token|secret/i.test(url.search);
}

/** Opens the store, creating it if need be. */
export async function openStore(given?: string): Promise<Store> {
  const location = storeLocation(given);
  return isUrl(location) ? (await import("./postgres/open.ts")).openPostgres(location) : openSqlite(location);
}

/** For commands that only read: a store that does not exist is not created. */
export async function openExistingStore(given?: string): Promise<Store | undefined> {
  const location = storeLocation(given);
  if (isUrl(location)) return (await import("./postgres/open.ts")).openExistingPostgres(location);
  return isFile(location) && !(await Bun.file(location).exists()) ? undefined : openSqlite(location);
}
