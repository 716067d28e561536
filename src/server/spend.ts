import type { Host } from "../governance/host.ts";
import type { Receipt } from "../governance/ledger/effect.ts";
import { listReceipts } from "../governance/ledger/receipts.ts";
import { periodStart } from "../governance/ledger/totals.ts";
import { amountOf } from "../governance/limits/amounts.ts";
import { type BudgetStatus, overviewOf } from "../governance/status.ts";

const RECEIPTS_READ = 2000;
const MAX_POINTS = 120;

export interface SpendPoint {
  at: number;
  spent: number;
}

/** Walks back from the budget's total, so the points are exact however many earlier receipts go unread. */
function pointsOf(budgetId: string, budget: BudgetStatus, receipts: Receipt[]): SpendPoint[] {
  const { period, resetsAt } = budget;
  const since = resetsAt ? periodStart(period, Date.parse(resetsAt), -1) : 0;
  const points: SpendPoint[] = [];
  let { spent } = budget;
  for (const { state, charges, admittedAt } of receipts.toReversed()) {
    const [at, charge] = [Date.parse(admittedAt), amountOf(charges, budgetId)];
    if (at < since) break;
    if (state !== "succeeded" || !charge) continue;
    points.push({ at, spent });
    spent -= charge;
  }
  const stride = Math.ceil(points.length / MAX_POINTS);
  const first = points.at(-1);
  const kept = points.filter((_, index) => index % stride === 0).reverse();
  return first ? [{ at: first.at, spent: Math.max(0, spent) }, ...kept] : [];
}

export async function spendOf(host: Host, agentId: string): Promise<Record<string, SpendPoint[]>> {
  const receipts = await listReceipts(host, agentId, { limit: RECEIPTS_READ, latest: true });
  const { budgets } = (await overviewOf(host, agentId)).status;
  return Object.fromEntries(Object.entries(budgets).map(([id, budget]) => [id, pointsOf(id, budget, receipts)]));
}
