import { RuntimeError } from "../support/errors.ts";
import { argumentsOf, childrenOf, parentOf } from "./family.ts";
import { LIFELINE_NAME } from "./group.ts";
import { libc } from "./libc.ts";

/** A Task gets no variable that it did not list, so ancestry tells: an ancestor holds a lifeline on our session. */
function isInsideTask(): boolean {
  if (process.env.AGENT_RUNTIME_PHASE || process.env.AGENT_RUNTIME_EFFECT_ID) return true;
  for (let child = process.pid, parent = process.ppid; parent > 0; child = parent, parent = parentOf(parent)) {
    if (libc.getsid(child) === libc.getsid(parent)) continue;
    const lifeline = `${LIFELINE_NAME}-${parent}`;
    if (childrenOf(parent).some((pid) => argumentsOf(pid).includes(lifeline))) return true;
  }
  return false;
}

/** Guards the commands that loosen a rule against a careless agent. It is not a sandbox. */
export function refuseInsideTask(action: string): void {
  if (!isInsideTask()) return;
  throw new RuntimeError("owner_only", `${action} loosens a rule, so a Task may not run it; ask the owner to`);
}
