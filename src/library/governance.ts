import { localHost } from "../governance/host.ts";
import type { Environment } from "../process/lookup.ts";
import type { Governance } from "../run/adapters.ts";
import type { Store } from "../store/store.ts";

/** `journal` is that of the Goal which the work is for, if its agent is in purpose mode. */
export type GovernanceFor = (journal?: string) => Promise<Governance>;

/** This machine's governance of the agents in a store. */
export async function localGovernance(
  store: Store,
  { tenant, journal, env }: { tenant?: string; journal?: string; env?: Environment },
): Promise<Governance> {
  return {
    host: await localHost(store, tenant, env),
    findMission: async () =>
      journal === undefined ? undefined : (await import("../goal/mission.ts")).missionAt(store, journal),
  };
}
