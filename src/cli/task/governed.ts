import { digestValue } from "../../support/digest.ts";
import { admitTask, type GovernedResult } from "../../task/governed.ts";
import type { TaskOptions } from "../../task/run.ts";
import type { TaskManifest } from "../../task/schema.ts";
import type { Task } from "../../task/task.ts";
import { hostOf, missionFinder, type Place } from "../governance/host.ts";

export async function runAsAgent(
  agentId: string,
  args: Place & { journal: string },
  manifest: TaskManifest,
  task: Task,
  options: TaskOptions,
): Promise<GovernedResult> {
  await using host = await hostOf(agentId, args);
  const governor = { host, agentId, definition: digestValue(manifest), findMission: missionFinder(host, args.journal) };
  return await (await admitTask(governor, task, options.signal))(options);
}
