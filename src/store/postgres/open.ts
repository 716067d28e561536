import { SCHEMA_VERSION } from "../migrations/version.ts";
import { parseAddress } from "./address.ts";
import { migratePostgres, versionOf } from "./migrate.ts";
import { PostgresStore } from "./store.ts";

/** Closes the store unless `prepare` hands it back. */
async function connect<T>(location: string, prepare: (store: PostgresStore) => Promise<T>): Promise<T> {
  const store = new PostgresStore(parseAddress(location));
  let kept: T | undefined;
  try {
    kept = await prepare(store);
    return kept;
  } finally {
    if (kept !== store) await store.close();
  }
}

async function upToDate(store: PostgresStore, version: number | undefined): Promise<PostgresStore> {
  if (version !== SCHEMA_VERSION) await migratePostgres(store);
  return store;
}

export function openPostgres(location: string): Promise<PostgresStore> {
  return connect(location, async (store) => upToDate(store, await versionOf(store)));
}

export function openExistingPostgres(location: string): Promise<PostgresStore | undefined> {
  return connect(location, async (store) => {
    const version = await versionOf(store);
    return version === undefined ? undefined : upToDate(store, version);
  });
}
