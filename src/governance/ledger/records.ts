// The SQL for effects.
import { isFile } from "../../store/open.ts";
import { type Statement, sql } from "../../store/sql.ts";
import type { Store } from "../../store/store.ts";
import type { AgentKey } from "../agent/head.ts";
import { belongsTo } from "../agent/records.ts";
import type { Effect, Held, Vantage } from "./effect.ts";
import type { Totals } from "./totals.ts";

export function vantageOf({ location }: Store, at: number): Vantage {
  return { at, file: isFile(location) ? location : undefined };
}

// Looked up row by row: until PostgreSQL has analysed a growing ledger, it plans a join as a quadratic loop.
const OF_EFFECT = sql`tenant = e.tenant AND agent = e.agent AND sequence = e.sequence`;

export function selectEffects(key: AgentKey, which: Statement): Statement {
  return sql`SELECT sequence, admission, COALESCE((SELECT outcome FROM effect_outcomes WHERE ${OF_EFFECT}),
      (SELECT hold FROM effect_holds WHERE ${OF_EFFECT})) AS standing
    FROM effects e WHERE ${belongsTo(key)} AND ${which}`;
}

/** A condition for `selectEffects`. */
export function endedAs(state: string): Statement {
  return sql`(SELECT state FROM effect_outcomes WHERE ${OF_EFFECT}) = ${state}`;
}

export function selectEffect(key: AgentKey, effectId: string): Statement {
  return selectEffects(key, sql`effect_id = ${effectId}`);
}

export function effectExists(key: AgentKey, effectId: string): Statement {
  return sql`SELECT 1 FROM effects WHERE ${belongsTo(key)} AND effect_id = ${effectId}`;
}

/** Gives a row only while the effect is as it was admitted. */
export function stillAdmitted(key: AgentKey, { sequence }: Effect): Statement {
  return sql`SELECT 1 FROM effect_holds WHERE ${belongsTo(key)} AND sequence = ${sequence} AND state = 'admitted'`;
}

/** Starts from the holds, so its cost does not grow with the receipts. */
export function selectHolds(where: Statement): Statement {
  return sql`SELECT tenant AS "tenantId", agent AS "agentId", sequence, hold AS standing,
      (SELECT admission FROM effects e WHERE e.tenant = h.tenant AND e.agent = h.agent AND e.sequence = h.sequence)
        AS admission
    FROM effect_holds h WHERE ${where} ORDER BY tenant, agent, sequence`;
}

export function parseEffect(row: unknown): Effect {
  const { sequence, admission, standing } = row as { sequence: number; admission: string; standing: string };
  return { sequence, admitted: JSON.parse(admission), standing: JSON.parse(standing) };
}

export function parseHold(row: unknown): Effect<Held> & AgentKey {
  const { tenantId, agentId } = row as AgentKey;
  return { tenantId, agentId, ...(parseEffect(row) as Effect<Held>) };
}

export function writeTotals(key: AgentKey, totals: Totals): Statement {
  return sql`UPDATE agents SET totals = ${JSON.stringify(totals)} WHERE ${belongsTo(key)}`;
}

export function insertEffect({ tenantId, agentId }: AgentKey, effect: Effect<Held>): Statement[] {
  const { sequence, admitted, standing } = effect;
  return [
    sql`INSERT INTO effects (tenant, agent, sequence, effect_id, admission)
      VALUES (${tenantId}, ${agentId}, ${sequence}, ${admitted.effectId}, ${JSON.stringify(admitted)})`,
    sql`INSERT INTO effect_holds (tenant, agent, sequence, state, goal, dies_with_holder, hold)
      VALUES (${tenantId}, ${agentId}, ${sequence}, ${standing.state}, ${admitted.goal ?? null},
        ${standing.diesWithHolder ? 1 : 0}, ${JSON.stringify(standing)})`,
  ];
}

export function writeStanding(key: AgentKey, { sequence, standing }: Effect): Statement[] {
  const row = sql`${belongsTo(key)} AND sequence = ${sequence}`;
  if ("holder" in standing)
    return [sql`UPDATE effect_holds SET state = ${standing.state}, hold = ${JSON.stringify(standing)} WHERE ${row}`];
  return [
    sql`DELETE FROM effect_holds WHERE ${row}`,
    sql`INSERT INTO effect_outcomes (tenant, agent, sequence, state, outcome)
      VALUES (${key.tenantId}, ${key.agentId}, ${sequence}, ${standing.state}, ${JSON.stringify(standing)})`,
  ];
}
