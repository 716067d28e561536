import type { Governor } from "../../task/governed.ts";
import { hostOf, missionFinder, type Place } from "../governance/host.ts";
import { refuseToPause } from "../signals.ts";

/** Its store stays open until `opened` is disposed of. */
export async function governorOf(
  agentId: string,
  args: Place & { journal: string },
  opened: AsyncDisposableStack,
): Promise<Governor> {
  refuseToPause();
  const host = opened.use(await hostOf(agentId, args));
  return { host, agentId, findMission: missionFinder(host, args.journal) };
}
