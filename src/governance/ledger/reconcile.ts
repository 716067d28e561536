// The owner's way to say what became of an effect. It dispatches nothing, and works while the agent is suspended.
import { usageError } from "../../support/errors.ts";
import { authorize } from "../agent/head.ts";
import { belongsTo, keyOf, requireAgent } from "../agent/records.ts";
import { conflict } from "../denial.ts";
import type { Host } from "../host.ts";
import { type Amounts, amountOf } from "../limits/amounts.ts";
import { settleAbandoned } from "./abandoned.ts";
import { fateOfHolder, isHeld, type Outcome, type Receipt, whyStuck } from "./effect.ts";
import { listReceipts } from "./receipts.ts";
import { vantageOf } from "./records.ts";
import { settleEffect } from "./settlement.ts";

const MAX_PROOF_LENGTH = 2000;

export interface Finding {
  outcome: Outcome["state"];
  /** Where the outcome can be checked. For `not_applied` it must show that the attempt can never apply. */
  proof: string;
}

export interface Reconciliation extends Finding {
  effectId: string;
  /** Guards against a mistyped ID, where a person gives one. */
  requestDigest?: string;
  /** The true cost of an effect that succeeded. A budget that it leaves out is charged what is held. */
  cost?: Amounts;
}

export async function reconcile(host: Host, agentId: string, reconciliation: Reconciliation): Promise<Receipt> {
  const { store, principal } = host;
  const { effectId, requestDigest, outcome, proof, cost = {} } = reconciliation;
  if (!proof.trim() || proof.length > MAX_PROOF_LENGTH) {
    throw usageError(`the proof must be a reference of 1 to ${MAX_PROOF_LENGTH} characters`);
  }
  if (outcome === "not_applied" && Object.values(cost).some(Boolean)) {
    throw usageError("an effect that was not applied costs nothing; drop the charge, or say that it succeeded");
  }
  const { head: key } = await requireAgent(store, keyOf(host, agentId));
  return settleEffect(store, key, effectId, ({ admitted, standing }, { head, at }) => {
    authorize(head, principal.id, "reconcile", at);
    if (requestDigest !== undefined && admitted.requestDigest !== requestDigest)
      throw conflict(`that is not the request digest of "${effectId}"`);
    const unknown = Object.keys(cost).find((budgetId) => amountOf(admitted.quote, budgetId) === undefined);
    if (unknown) throw usageError(`effect "${effectId}" was not charged to a budget ${unknown}`);
    const vantage = vantageOf(store, at);
    if (isHeld(standing) && !whyStuck(standing, vantage) && fateOfHolder(standing, vantage) === "running") {
      throw conflict(`effect "${effectId}" is still in flight in process ${standing.holder.pid}; let it end first`);
    }
    return { state: outcome, cost, proof, settledBy: principal.id };
  });
}

/** Gives one finding to every effect that is indeterminate now, and leaves those in flight alone. */
export async function reconcileAll(host: Host, agentId: string, finding: Finding): Promise<Receipt[]> {
  // A finding meant for others must not refund a Task that is known to have run.
  await settleAbandoned(host.store, belongsTo(keyOf(host, agentId)));
  const stuck = await listReceipts(host, agentId, { state: "indeterminate", limit: Infinity });
  const resolved: Receipt[] = [];
  for (const { effectId, requestDigest } of stuck) {
    resolved.push(await reconcile(host, agentId, { ...finding, effectId, requestDigest }));
  }
  return resolved;
}
