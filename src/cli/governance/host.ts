import { unknownAgent } from "../../governance/agent/records.ts";
import type { Work } from "../../governance/gateway/binding.ts";
import { type Host, localHost } from "../../governance/host.ts";
import type { Platform } from "../../governance/limits/platform.ts";
import { openExistingStore, openStore, storeLocation } from "../../store/open.ts";
import type { Store } from "../../store/store.ts";

export interface Place {
  store?: string;
  tenant?: string;
  /** In place of reading limits.yaml. */
  platform?: Platform;
}

type OpenHost = Host & AsyncDisposable;

async function hostOn(store: Store, { tenant, platform }: Place): Promise<OpenHost> {
  return { ...(await localHost(store, tenant, process.env, platform)), [Symbol.asyncDispose]: () => store.close() };
}

/** Creates the store if need be. */
export async function openHost(place: Place): Promise<OpenHost> {
  return hostOn(await openStore(place.store), place);
}

export async function existingHost(place: Place): Promise<OpenHost | undefined> {
  const store = await openExistingStore(place.store);
  return store && hostOn(store, place);
}

/** For a command about an agent that should exist. */
export async function hostOf(agentId: string, place: Place): Promise<OpenHost> {
  const host = await existingHost(place);
  if (!host) throw unknownAgent(agentId, storeLocation(place.store));
  return host;
}

export function missionFinder({ store }: Host, journal: string): Work["findMission"] {
  return async () => (await import("../../goal/mission.ts")).missionAt(store, journal);
}
