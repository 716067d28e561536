import { digestValue } from "../../support/digest.ts";
import { admitTask, type GovernedResult } from "../../task/governed.ts";
import { observeRefusal } from "../../task/observed.ts";
import type { TaskOptions } from "../../task/run.ts";
import type { TaskManifest } from "../../task/schema.ts";
import type { Task } from "../../task/task.ts";
import { hostOf, missionFinder, type Place } from "../governance/host.ts";
import { refuseToPause } from "../signals.ts";

export async function runAsAgent(
  agentId: string,
  args: Place & { journal: string },
  manifest: TaskManifest,
  task: Task,
  options: TaskOptions,
): Promise<GovernedResult> {
  refuseToPause();
  await using host = await observeRefusal(task.id, () => hostOf(agentId, args));
  const governor = { host, agentId, definition: digestValue(manifest), findMission: missionFinder(host, args.journal) };
  const run = await observeRefusal(task.id, () => admitTask(governor, task, options.signal));
  return await run(options);
}
