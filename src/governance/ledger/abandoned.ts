// Settles effects that died with the process that held them, so that a crash does not wait on the owner.
import { rmSync, statSync } from "node:fs";
import { isFile } from "../../store/open.ts";
import { type Statement, sql } from "../../store/sql.ts";
import type { Store } from "../../store/store.ts";
import { codeOf } from "../../support/errors.ts";
import { type Admitted, type Effect, fateOfHolder, type Held, type Vantage } from "./effect.ts";
import { parseHold, selectHolds, vantageOf } from "./records.ts";
import { settleEffect } from "./settlement.ts";

export function deathMarkerOf({ location }: Store, { grantId }: Admitted): string | undefined {
  return isFile(location) ? `${location}-died-${grantId}` : undefined;
}

/** Charges each its full quote, but for `seconds`, which stop at the latest moment at which it could have run. */
export async function settleAbandoned(store: Store, where: Statement): Promise<void> {
  const rows = await store.all(selectHolds(sql`${where} AND dies_with_holder = 1`));
  if (rows.length === 0) return;
  const { at = 0 } = (await store.get<{ at: number }>(sql`SELECT ${store.now} AS at`)) ?? {};
  for (const hold of rows.map(parseHold)) {
    if (!isAbandoned(hold.standing, vantageOf(store, at))) continue;
    const marker = deathMarkerOf(store, hold.admitted);
    const diedAt = marker ? statSync(marker, { throwIfNoEntry: false })?.mtimeMs : undefined;
    await settleEffect(store, hold, hold.admitted.effectId, (_, agent) => ({
      state: "succeeded",
      cost: { seconds: secondsLived(hold, diedAt ?? agent.at) },
      proof: "it ended with the process that held it",
      settledBy: "agent-runtime",
    })).catch((error) => {
      // A conflict means that someone else has just settled it.
      if (codeOf(error) !== "conflict") throw error;
    });
    if (marker) rmSync(marker, { force: true });
  }
}

function isAbandoned(held: Held, vantage: Vantage): boolean {
  const fate = fateOfHolder(held, vantage);
  return held.state === "admitted" && (fate === "ended" || (fate === "unknown" && vantage.at > held.deadline));
}

function secondsLived({ admitted: { admittedAt, quote } }: Effect, endedBy: number): number {
  // A clock that was set back says nothing of how long it ran.
  const lived = endedBy > admittedAt ? Math.ceil((endedBy - admittedAt) / 1000) : Infinity;
  return Math.min(lived, quote.seconds ?? 0);
}
