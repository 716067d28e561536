// Amounts as people type and read them. The ledger holds only integers.
import { usageError } from "../../support/errors.ts";

/** Whole units by budget ID. */
export type Amounts = Readonly<Record<string, number>>;

/** The budgets that the runtime measures by itself, with their units. */
export const MEASURED = new Map([
  ["calls", "calls"],
  ["seconds", "seconds"],
  ["tokens", "tokens"],
  ["usd", "micro_usd"],
]);

export function amountOf(amounts: Amounts, budgetId: string): number | undefined {
  return Object.hasOwn(amounts, budgetId) ? amounts[budgetId] : undefined;
}

export function isAmount(value: number): boolean {
  return Number.isInteger(value) && value >= 0 && value < Number.MAX_SAFE_INTEGER;
}

/** `usd` is typed in dollars, with up to six decimals; every other budget in whole units. */
export function parseAmount(budgetId: string, text: string): number {
  const decimals = budgetId === "usd" ? 6 : 0;
  const [, whole, fraction = ""] = /^(?=\.?\d)(\d*)(?:\.(\d+))?$/.exec(text) ?? [];
  const amount = Number(`${whole}${fraction.padEnd(decimals, "0")}`);
  if (fraction.length <= decimals && isAmount(amount)) return amount;
  const form = decimals
    ? "dollars with at most six decimals, such as 2.50"
    : "a whole number, 0 or more and below 2^53";
  throw usageError(`the amount of ${budgetId} must be ${form}, not "${text}"`);
}

export function formatAmount(budgetId: string, amount: number): string {
  return budgetId === "usd" ? `$${(amount / 1e6).toFixed(6).replace(/0{1,4}$/, "")}` : String(amount);
}

/** Leaves out those that are 0. */
export function formatAmounts(amounts: Amounts): string {
  return Object.entries(amounts)
    .filter(([, amount]) => amount > 0)
    .map(([budgetId, amount]) => `${budgetId}=${formatAmount(budgetId, amount)}`)
    .join(" ");
}
