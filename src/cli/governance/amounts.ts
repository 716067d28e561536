import { parseAmount } from "../../governance/limits/amounts.ts";
import { parseCap } from "../../governance/limits/caps.ts";
import type { Cap } from "../../governance/schema.ts";
import { usageError } from "../../support/errors.ts";
import { pair } from "../values.ts";

function refuseRepeats(subjects: string[]): void {
  const repeated = subjects.find((subject, index) => subjects.indexOf(subject) < index);
  if (repeated) throw usageError(`${repeated} is given twice`);
}

/** A budget may have one cap for each period. */
export function capsIn(texts: string[]): Cap[] {
  const caps = texts.map((text) => parseCap(...pair("budget", "ID=AMOUNT or ID=AMOUNT/PERIOD", text)));
  refuseRepeats(caps.map(({ budgetId, period }) => `budget ${budgetId}${period ? ` per ${period}` : ""}`));
  return caps;
}

export function chargesIn(texts: string[]): Record<string, number> {
  const charges = texts.map((text) => pair("charge", "ID=AMOUNT", text));
  refuseRepeats(charges.map(([budgetId]) => `--charge ${budgetId}`));
  return Object.fromEntries(charges.map(([budgetId, amount]) => [budgetId, parseAmount(budgetId, amount)]));
}
