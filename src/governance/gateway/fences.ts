// The denials that say that work has lost its authority.
import type { Head } from "../agent/head.ts";
import { keyOf, requireAgent } from "../agent/records.ts";
import { Denial } from "../denial.ts";
import type { Host } from "../host.ts";

export function inactive({ agentId, status, reason }: Head): Denial {
  const why = reason ? `: ${reason}` : "";
  const message = `agent "${agentId}" is ${status}${why}. To let it work: agent-runtime governance activate ${agentId}`;
  return new Denial("suspended", message, "suspended");
}

export async function requireActive(host: Host, agentId: string): Promise<void> {
  const { head } = await requireAgent(host.store, keyOf(host, agentId));
  if (head.status !== "active") throw inactive(head);
}

export const STALE = "governance_fence_stale";

/** Why work that was bound at `epoch` may not go on under `head`. */
export function fencedOff(head: Head, epoch: number): Denial {
  if (head.status !== "active") return inactive(head);
  const change = `agent "${head.agentId}" was changed after this work began (epoch ${epoch}, now ${head.authorityEpoch})`;
  return new Denial(STALE, `${change}; start it again`, "suspended");
}

export function goalNotActive(agentId: string): Denial {
  const message = `agent "${agentId}" is in purpose mode, which admits only work for an active Goal that has checks`;
  return new Denial("purpose_work_stale", message);
}
