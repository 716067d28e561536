import type { Environment } from "../process/lookup.ts";
import { performTask } from "../task/perform.ts";
import type { TaskResult } from "../task/run.ts";
import type { TaskManifest } from "../task/schema.ts";
import type { GovernanceFor } from "./governance.ts";

export interface TaskOptions {
  /** By default the current folder. */
  workspace?: string;
  /** The governed agent whose limits and budgets apply. */
  agent?: string;
  /** Of the Goal that it is for, if the agent is in purpose mode. */
  journal?: string;
  signal?: AbortSignal;
  /** Sees all of the output as it comes. */
  onOutput?(chunk: Uint8Array): unknown;
}

export async function runManifestTask(
  manifest: string | TaskManifest,
  { env, governance }: { env: Environment; governance: GovernanceFor },
  { workspace = ".", agent: agentId, journal, ...options }: TaskOptions,
): Promise<TaskResult<string>> {
  const governor = agentId === undefined ? undefined : async () => ({ ...(await governance(journal)), agentId });
  const {
    stoppedBy: _,
    metering: __,
    ...result
  } = await performTask(manifest, { ...options, workspace, env, governor });
  return { ...result, output: result.output.toString() };
}
