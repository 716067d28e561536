// Who may spend the server's keys. Only its operator can do so without a cap that someone else has set.
import { authorize } from "../governance/agent/head.ts";
import { keyOf, requireAgent } from "../governance/agent/records.ts";
import { forbidden } from "../governance/denial.ts";
import type { Call } from "./route.ts";

export type Parties = Pick<Call, "host" | "operator">;

/** Goals, and runs without an agent, have no tenant of their own, so they belong to the operator's. */
export function isInTenant({ host, operator }: Parties, tenant = operator.principal.tenantId): boolean {
  return host.principal.tenantId === tenant;
}

function isOperator(call: Parties): boolean {
  return isInTenant(call) && call.host.principal.id === call.operator.principal.id;
}

export function requireOperator(call: Parties, deed: string): void {
  if (!isOperator(call)) throw forbidden(`only the principal who started this server may ${deed}`);
}

/** `missions` is the right to start, resume and cancel an agent's runs. `approvals` cannot be delegated. */
export async function requireRight(
  call: Parties,
  agent: string | undefined,
  right: "missions" | "approvals",
): Promise<void> {
  if (agent === undefined) return requireOperator(call, "start or control a run that has no agent");
  if (isOperator(call)) return;
  const { host } = call;
  const { head, at } = await requireAgent(host.store, keyOf(host, agent));
  if (right === "missions") return authorize(head, host.principal.id, right, at);
  if (head.configuration.ownerId !== host.principal.id) {
    throw forbidden(`only the owner of agent "${agent}" answers its approvals`);
  }
}
