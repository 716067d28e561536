import { type EffectState, howToReconcile, type Receipt } from "../../governance/ledger/effect.ts";
import { formatAmounts } from "../../governance/limits/amounts.ts";
import { dim, MARK, oneLine, plain, table } from "../style.ts";

const MARKS: Record<EffectState, string> = {
  admitted: MARK.current,
  indeterminate: MARK.warning,
  succeeded: MARK.good,
  not_applied: MARK.open,
};
const REMEDIES_SHOWN = 3;

export function receiptsView(agentId: string, receipts: Receipt[], cut: boolean): string {
  if (receipts.length === 0) return "No effects.";
  const rows = receipts.map(({ state, effectId, admittedAt, charges }) => [
    `${MARKS[state]} ${state}`,
    dim(`${admittedAt.slice(0, 19)}Z`),
    oneLine(effectId, 44),
    formatAmounts(charges),
  ]);
  const stuck = receipts.filter(({ state }) => state === "indeterminate");
  return [
    ...(cut ? [dim(`The latest ${receipts.length}; --last N shows more.`)] : []),
    table(rows),
    ...stuck.slice(0, REMEDIES_SHOWN).map((receipt) => `\n${plain(howToReconcile(agentId, receipt))}`),
    ...(stuck.length > REMEDIES_SHOWN ? [dim("\n--json has every request digest; reconcile --all needs none.")] : []),
  ].join("\n");
}
