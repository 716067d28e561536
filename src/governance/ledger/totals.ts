// Running totals of what is spent and held, so that no decision has to add up receipts. Pure.
import { type Amounts, amountOf } from "../limits/amounts.ts";
import { PERIODS } from "../limits/caps.ts";
import type { Cap, Period } from "../schema.ts";

interface Window {
  start: number;
  spent: number;
  held: number;
}

/** Every period is counted whatever the cap is, so a cap can change its period and keep what was spent. */
interface Account {
  budgetId: string;
  unit: string;
  windows: Partial<Record<Period | "lifetime", Window>>;
}

export interface Totals {
  /** When the latest effect was admitted, and its number. */
  at: number;
  sequence: number;
  accounts: Account[];
}

export interface Balance {
  spent: number;
  held: number;
  remaining: number;
}

export const NO_TOTALS: Totals = { at: 0, sequence: 0, accounts: [] };

const HOUR_MS = 3_600_000;
const LENGTH_MS = { hour: HOUR_MS, day: 24 * HOUR_MS, week: 7 * 24 * HOUR_MS };
/** The epoch fell on a Thursday, and weeks start on Monday. */
const FIRST_MONDAY_MS = 4 * LENGTH_MS.day;

/** The start, in UTC, of the period that holds `at`, or of the one `ahead` of that. */
export function periodStart(period: Period | undefined, at: number, ahead = 0): number {
  if (!period) return 0;
  if (period === "month") {
    const date = new Date(at);
    return Date.UTC(date.getUTCFullYear(), date.getUTCMonth() + ahead);
  }
  return at - ((at - FIRST_MONDAY_MS) % LENGTH_MS[period]) + ahead * LENGTH_MS[period];
}

export function accountOf({ accounts }: Totals, budgetId: string): Account | undefined {
  return accounts.find((account) => account.budgetId === budgetId);
}

export function balanceOf(totals: Totals, { budgetId, period, maximumUnits }: Cap, at: number): Balance {
  const window = accountOf(totals, budgetId)?.windows[period ?? "lifetime"];
  const { spent, held } = window?.start === periodStart(period, at) ? window : { spent: 0, held: 0 };
  return { spent, held, remaining: Math.max(0, maximumUnits - spent - held) };
}

/** Counts a newly admitted effect, opening an account for any budget that had none. */
export function withAdmission(totals: Totals, caps: readonly Cap[], at: number, held: Amounts): Totals {
  const accounts = [...totals.accounts];
  for (const { budgetId, unit } of caps) {
    if (!accounts.some((account) => account.budgetId === budgetId)) accounts.push({ budgetId, unit, windows: {} });
  }
  return withChange({ at, sequence: totals.sequence + 1, accounts }, at, { held });
}

/** Posts to the periods that admitted an effect. One that has since ended is left as it is. */
export function withChange(
  totals: Totals,
  admittedAt: number,
  { released = {}, held = {}, spent = {} }: { released?: Amounts; held?: Amounts; spent?: Amounts },
): Totals {
  const accounts = totals.accounts.map((account) => {
    const of = (amounts: Amounts): number => amountOf(amounts, account.budgetId) ?? 0;
    const windows = { ...account.windows };
    for (const period of [undefined, ...PERIODS]) {
      const start = periodStart(period, admittedAt);
      const last = windows[period ?? "lifetime"];
      if (last && last.start > start) continue;
      const before = last?.start === start ? last : { spent: 0, held: 0 };
      windows[period ?? "lifetime"] = {
        start,
        spent: before.spent + of(spent),
        held: before.held + of(held) - of(released),
      };
    }
    return { ...account, windows };
  });
  return { ...totals, accounts };
}
