import { localHost } from "../../governance/host.ts";
import type { Governance } from "../../run/adapters.ts";
import type { NewRun } from "../../run/store/run-store.ts";
import type { Store } from "../../store/store.ts";
import { missionFinder } from "../governance/host.ts";

export async function governanceFor(
  store: Store,
  { tenant, settings }: Pick<NewRun, "tenant" | "settings">,
): Promise<Governance> {
  const host = await localHost(store, tenant);
  return { host, findMission: settings.journal === undefined ? undefined : missionFinder(host, settings.journal) };
}
