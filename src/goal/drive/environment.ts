import { holdsCredential } from "../../store/open.ts";
import type { Governor } from "../../task/governed.ts";
import type { Phase } from "../journal/vocabulary.ts";
import type { GoalLocation } from "../standing.ts";

/** The variables that tell an agent where it is. */
export function runtimeEnvOf({ store, path }: GoalLocation, phase: Phase, governor?: Governor): Record<string, string> {
  return {
    AGENT_RUNTIME_JOURNAL: path,
    AGENT_RUNTIME_PHASE: phase,
    AGENT_RUNTIME_BIN: process.execPath,
    ...(!holdsCredential(store.location) && { AGENT_RUNTIME_STORE: store.location }),
    ...(governor && { AGENT_RUNTIME_TENANT: governor.host.principal.tenantId }),
  };
}
