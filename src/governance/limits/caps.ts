// Caps as people type, read and change them.
import { usageError } from "../../support/errors.ts";
import { identifier } from "../identifier.ts";
import type { Cap, Period } from "../schema.ts";
import { formatAmount, MEASURED, parseAmount } from "./amounts.ts";

export const PERIODS: readonly Period[] = ["hour", "day", "week", "month"];

/** Reads `AMOUNT` or `AMOUNT/PERIOD`. The period `total` is the agent's whole life, as is none. */
export function parseCap(budgetId: string, text: string): Cap {
  const [amount = "", ...rest] = text.split("/").map((part) => part.trim());
  const written = rest.length > 0 ? rest.join("/") : "total";
  const period = PERIODS.find((known) => known === written);
  if (!period && written !== "total") {
    throw usageError(`the period of ${budgetId} must be ${PERIODS.join(", ")} or total, not "${written}"`);
  }
  const unit = unitOf(identifier("a budget's ID", budgetId));
  return { kind: "budget", budgetId, unit, maximumUnits: parseAmount(budgetId, amount), ...(period && { period }) };
}

/** A budget called `USD` or `second` would be one that nothing is charged to, and so cap nothing. */
function unitOf(budgetId: string): string {
  const stem = (name: string): string => name.toLowerCase().replace(/s$/, "");
  const meant = [...MEASURED.keys()].find((measured) => stem(measured) === stem(budgetId)) ?? budgetId;
  if (meant !== budgetId) throw usageError(`nothing is charged to a budget "${budgetId}"; write "${meant}"`);
  return MEASURED.get(budgetId) ?? budgetId;
}

export function formatCap({ budgetId, maximumUnits, period }: Omit<Cap, "kind" | "unit">): string {
  return `${formatAmount(budgetId, maximumUnits)}${period ? `/${period}` : ""}`;
}

export interface CapChange {
  cap: Cap;
  /** No period was named, so the budget keeps the one it has. */
  samePeriod?: boolean;
}

/** A change replaces a budget's only cap. Of several, it replaces the one with its period, so none is lost unseen. */
export function changedCaps(caps: Cap[], changes: CapChange[]): Cap[] {
  const changed = [...caps];
  for (const { cap, samePeriod } of changes) {
    const own = caps.filter(({ budgetId }) => budgetId === cap.budgetId);
    const alone = own.length === 1 && changes.filter((other) => other.cap.budgetId === cap.budgetId).length === 1;
    const old = own.length === 1 ? own[0] : own.find(({ period }) => period === cap.period);
    if (samePeriod && own.length > 1 && !old) {
      const present = own.map(formatCap).join(" and ");
      throw usageError(`budget ${cap.budgetId} has the caps ${present}; name the period of the one to change`);
    }
    const period = samePeriod && alone ? old?.period : cap.period;
    const index = old ? changed.indexOf(old) : -1;
    changed[index < 0 ? changed.length : index] = { ...cap, unit: own[0]?.unit ?? cap.unit, period };
  }
  return changed;
}
