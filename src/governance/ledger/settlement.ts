// Records what became of an effect. It works whatever the agent's status, because it only states facts.
import type { Statement } from "../../store/sql.ts";
import type { Amendment, Store } from "../../store/store.ts";
import { RuntimeError, usageError } from "../../support/errors.ts";
import { type AgentKey, suspended } from "../agent/head.ts";
import { type Agent, belongsTo, lockAgent, parseAgent, selectAgents, writeHead } from "../agent/records.ts";
import { conflict } from "../denial.ts";
import { type Amounts, amountOf, formatAmount, formatAmounts, isAmount } from "../limits/amounts.ts";
import { type Effect, type Held, isHeld, type Outcome, type Receipt, receiptOf } from "./effect.ts";
import { parseEffect, selectEffect, vantageOf, writeStanding, writeTotals } from "./records.ts";
import { withChange } from "./totals.ts";

/** `cost` is the true cost where it is known. A budget that it leaves out is charged what is held. */
export type Verdict = { cost?: Amounts } & (
  | Pick<Outcome, "state" | "proof" | "settledBy">
  | { state: "indeterminate"; reason: string }
);

/** `judge` sees the effect under the agent's lock, and may refuse by throwing. */
export function settleEffect(
  store: Store,
  key: AgentKey,
  effectId: string,
  judge: (effect: Effect, agent: Agent) => Verdict,
): Promise<Receipt> {
  const reads = [lockAgent(store, key), selectAgents(store, belongsTo(key)), selectEffect(key, effectId)];
  return store.amend(reads, ([, agentRows, effectRows]) => {
    if (!effectRows?.[0]) throw new RuntimeError("not_found", `agent "${key.agentId}" has no effect "${effectId}"`);
    const agent = parseAgent(agentRows?.[0]);
    const effect = parseEffect(effectRows[0]);
    const { writes, result } = settlement(agent, effect, judge(effect, agent));
    return { writes, result: receiptOf(result, vantageOf(store, agent.at)) };
  });
}

function settlement(agent: Agent, effect: Effect, verdict: Verdict): Amendment<Effect> {
  const { head, totals, at } = agent;
  const { admitted, standing } = effect;
  const { cost = {}, ...finding } = verdict;
  const charges = chargesFor(standing.charges, verdict.state === "not_applied" ? () => 0 : (id) => amountOf(cost, id));
  if (!isHeld(standing)) {
    const agrees = verdict.state === standing.state && formatAmounts(charges) === formatAmounts(standing.charges);
    if (agrees || verdict.state === "indeterminate") return { writes: [], result: effect };
    throw conflict(
      `effect "${admitted.effectId}" is final: ${standing.state} ${formatAmounts(standing.charges)}`.trim(),
    );
  }
  const next: Held | Outcome =
    finding.state === "indeterminate" ? { ...standing, ...finding, charges } : { ...finding, charges, settledAt: at };
  const change = { released: standing.charges, [isHeld(next) ? "held" : "spent"]: charges };
  const result = { ...effect, standing: next };
  const writes = [
    ...writeStanding(head, result),
    writeTotals(head, withChange(totals, admitted.admittedAt, change)),
    ...suspendOnOverrun(agent, result, standing.charges),
  ];
  return { writes, result };
}

function chargesFor(held: Amounts, costOf: (budgetId: string) => number | undefined): Amounts {
  const charges = Object.entries(held).map(([budgetId, amount]) => {
    const cost = costOf(budgetId) ?? amount;
    if (!isAmount(cost)) throw usageError(`the cost in ${budgetId} must be a whole number, 0 or more, not ${cost}`);
    return [budgetId, cost];
  });
  return Object.fromEntries(charges);
}

/** A quote that was too low means that the caps cannot be trusted to hold, so a person must look. */
function suspendOnOverrun({ head, at }: Agent, { admitted, standing }: Effect, held: Amounts): Statement[] {
  const overruns = Object.entries(standing.charges).flatMap(([id, cost]) => {
    const quoted = amountOf(admitted.quote, id) ?? 0;
    if (cost <= quoted || cost <= (amountOf(held, id) ?? 0)) return [];
    return [`${formatAmount(id, cost)} in ${id} against a quote of ${formatAmount(id, quoted)}`];
  });
  if (overruns.length === 0) return [];
  const source = "proof" in standing && standing.proof ? ` (${standing.proof})` : "";
  const reason = `effect "${admitted.effectId}" cost ${overruns.join(" and ")}${source}`;
  const order = { operationId: crypto.randomUUID(), principal: "agent-runtime", at };
  return writeHead({ ...suspended(head, at), reason }, { ...order, command: { kind: "suspend", reason } });
}
