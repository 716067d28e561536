// Turns what an agent said into what the journal records. The agent's word moves phases; only checks prove items.
import { RuntimeError } from "../../support/errors.ts";
import { clip } from "../../support/text.ts";
import type { EvidenceInput } from "../journal/evidence.ts";
import type { Goal } from "../journal/schema.ts";
import type { AdvanceInput } from "../journal/transitions.ts";
import { isBlank, isOneOf, PHASES } from "../journal/vocabulary.ts";
import type { Mutated } from "../mutate.ts";
import { advancePhase, checkItem } from "../operations.ts";
import type { Proof } from "../proof/checks.ts";
import type { GoalLocation } from "../standing.ts";
import { parseReport } from "./reports.ts";
import type { Report } from "./schema.ts";
import type { Turn } from "./turns.ts";

/** Failures of the machine, which are not the agent's to put right. */
const FATAL_CODES = ["store_io", "journal_io"];

export interface Settlement {
  goal: Goal;
  refusals: string[];
  blocked?: string;
}

/** Applying the same turn again, after a crash, changes nothing more. */
export async function applyReports(
  location: GoalLocation,
  start: Goal,
  turn: Omit<Turn, "output">,
  proof: Proof,
): Promise<Settlement> {
  let goal = start;
  const refusals: string[] = [];
  const refuse = (subject: string, error: unknown): undefined => {
    if (!(error instanceof RuntimeError) || error.resumable || FATAL_CODES.includes(error.code)) throw error;
    // A failing check's output has its own place in the brief.
    refusals.push(`${clip(subject, 120)}: ${clip(error.message.replace(/:\n.*/s, ""), 2000)}`);
  };
  const attempt = async (subject: string, change: () => Promise<Mutated>): Promise<boolean> => {
    const changed = goal.state === "active" && (await change().catch((error) => refuse(subject, error)));
    if (changed) goal = changed.journal.goal;
    return Boolean(changed);
  };

  const reports: Report[] = [];
  for (const text of turn.reports) reports.push((await parseReport(text).catch((error) => refuse(text, error))) ?? {});

  const passed = new Set(proof.outcomes.filter(({ failure }) => !failure).map(({ item }) => item));
  for (const { id, status } of start.acceptance) {
    if (status === "pending" && passed.has(id))
      await attempt(`item ${id}`, () => checkItem(location, "latest", { item: id }, { proof }));
  }
  for (const { item, evidence = [] } of reports) {
    if (item === undefined || goal.acceptance.some(({ id, status }) => id === item && status === "complete")) continue;
    await attempt(`item ${item}`, () => checkItem(location, "latest", { item, evidence }, { proof }));
  }
  let heldUp = false;
  for (const report of reports) {
    const { phase } = report;
    if (phase === undefined || (isOneOf(PHASES, phase) && goal.receipts[phase])) continue;
    // Once one phase is refused, refusing each of those behind it would only bury the reason.
    if (heldUp && phase !== goal.current_phase) continue;
    heldUp = !(await attempt(`phase ${phase}`, () =>
      advancePhase(location, "latest", receiptOf(report, turn), { proof }),
    ));
  }
  return { goal, refusals, blocked: reports.findLast(({ blocked }) => blocked && !isBlank(blocked))?.blocked };
}

function receiptOf(report: Report, turn: Omit<Turn, "output">): AdvanceInput {
  const { phase = "", summary = "", outcome = "", cleanup = "", remaining, next = [], item, evidence = [] } = report;
  const result = turn.output_digest ? `exit ${turn.exit_code}, output ${turn.output_digest}` : "interrupted";
  const ofTurn: EvidenceInput = { type: "command", reference: `agent turn ${turn.turn}`, result };
  return {
    phase,
    summary,
    evidence: [ofTurn, ...(item ? [] : evidence)],
    closure: remaining && { outcome, cleanup, remaining, next },
  };
}
