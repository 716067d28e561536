import { type Flags, storeFlag } from "../command.ts";
import { goalFlags } from "../goal/flags.ts";

export const placeFlags = {
  tenant: { type: "string", valueHint: "id", description: "The tenant, if not AGENT_RUNTIME_TENANT or the default" },
  ...storeFlag,
} as const satisfies Flags;

/** For the commands that are about one agent. */
export const agentArgs = {
  agent: { type: "positional", required: true, description: "The agent's name" },
} as const satisfies Flags;

/** For commands elsewhere whose work an agent can answer for. */
export const governedFlags = {
  agent: { type: "string", valueHint: "name", description: "Hold the work to this agent's budgets and limits" },
  tenant: placeFlags.tenant,
} as const satisfies Flags;

export const missionFlag = {
  journal: { ...goalFlags.journal, description: "The Goal that the work is for, if the agent is in purpose mode" },
} as const satisfies Flags;
