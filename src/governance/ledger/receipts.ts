import { sql } from "../../store/sql.ts";
import { belongsTo, keyOf, requireAgent } from "../agent/records.ts";
import type { Host } from "../host.ts";
import { type EffectState, type Receipt, receiptOf } from "./effect.ts";
import { endedAs, parseEffect, selectEffects, selectHolds, vantageOf } from "./records.ts";

export interface ReceiptQuery {
  state?: EffectState;
  /** Only those with a higher `sequence`. */
  after?: number;
  limit: number;
  /** Takes the `limit` from the end rather than the start. */
  latest?: boolean;
}

/** Oldest first. */
export async function listReceipts(host: Host, agentId: string, query: ReceiptQuery): Promise<Receipt[]> {
  const { store } = host;
  const { state, after = 0, limit, latest } = query;
  const { head, at } = await requireAgent(store, keyOf(host, agentId));
  const receipt = (row: unknown): Receipt => receiptOf(parseEffect(row), vantageOf(store, at));
  if (state === "admitted" || state === "indeterminate") {
    // Which of the two a hold is depends on its holder's fate, which the database does not know.
    const holds = await store.all(selectHolds(sql`${belongsTo(head)} AND sequence > ${after}`));
    const matching = holds.map(receipt).filter((hold) => hold.state === state);
    return latest ? matching.slice(-limit) : matching.slice(0, limit);
  }
  const ofState = state ? sql`AND ${endedAs(state)}` : sql``;
  const which = sql`sequence > ${after} ${ofState} ORDER BY sequence ${latest ? sql`DESC` : sql`ASC`} LIMIT ${limit}`;
  const receipts = (await store.all(selectEffects(head, which))).map(receipt);
  return latest ? receipts.reverse() : receipts;
}
