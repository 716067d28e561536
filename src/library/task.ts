import type { Host } from "../governance/host.ts";
import type { Environment } from "../process/lookup.ts";
import { digestValue } from "../support/digest.ts";
import { admitTask, type GovernedResult } from "../task/governed.ts";
import { parseTaskManifest, readTaskManifest } from "../task/manifest.ts";
import { observeRefusal, UNKNOWN_TASK } from "../task/observed.ts";
import { runTask, type TaskResult } from "../task/run.ts";
import type { TaskManifest } from "../task/schema.ts";
import { prepareTask } from "../task/task.ts";

export interface TaskOptions {
  /** By default the current folder. */
  workspace?: string;
  /** The governed agent whose limits and budgets apply. */
  agent?: string;
  signal?: AbortSignal;
  /** Sees all of the output as it comes. */
  onOutput?(chunk: Uint8Array): unknown;
}

export async function runManifestTask(
  given: string | TaskManifest,
  { env, governance }: { env: Environment; governance(): Promise<Host> },
  { workspace = ".", agent: agentId, ...options }: TaskOptions = {},
): Promise<TaskResult<string>> {
  const manifest = await observeRefusal(UNKNOWN_TASK, () =>
    typeof given === "string" ? readTaskManifest(given) : parseTaskManifest(given),
  );
  const task = await observeRefusal(manifest.id, () => prepareTask(manifest, workspace, env));
  const governor =
    agentId === undefined ? undefined : { host: await governance(), agentId, definition: digestValue(manifest) };
  const {
    stoppedBy: _,
    metering: __,
    ...result
  }: GovernedResult = governor
    ? await (await observeRefusal(task.id, () => admitTask(governor, task, options.signal)))(options)
    : await runTask(task, options);
  return { ...result, output: result.output.toString() };
}
