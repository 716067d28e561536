import type { DriveResult } from "../../goal/drive/drive.ts";
import type { Goal, Journal } from "../../goal/journal/schema.ts";
import { PHASES } from "../../goal/journal/vocabulary.ts";
import { currentVerdicts, type Verdict } from "../../goal/proof/verdicts.ts";
import type { Verification } from "../../goal/proof/verify.ts";
import { goalKey } from "../../goal/records.ts";
import type { GoalLocation } from "../../goal/standing.ts";
import type { Store } from "../../store/store.ts";
import { count } from "../../support/text.ts";
import { bold, cyan, dim, green, indent, MARK, oneLine, plain, red, table, yellow } from "../style.ts";

const STATUS: Record<Verdict["status"], string> = {
  proven: green("✓ proven"),
  claimed: yellow("~ claimed"),
  failed: red("✗ failed"),
  pending: dim("○ pending"),
};

export function phasesView({ receipts, current_phase, state }: Goal): string {
  const marks = PHASES.map((phase) => (receipts[phase] ? green("●") : phase === current_phase ? cyan("◉") : dim("○")));
  const position = dim(`phase ${PHASES.indexOf(current_phase) + 1} of ${PHASES.length}`);
  return `  ${marks.join(dim("─"))}  ${state === "completed" ? green("completed") : `${cyan(current_phase)}  ${position}`}`;
}

export function checklistView(items: Verdict[]): string {
  const rows = items.flatMap(({ id, acceptance, status, reason }) => [
    [STATUS[status], bold(id), oneLine(acceptance)],
    ...(reason ? [["", "", dim(oneLine(reason, 200))]] : []),
  ]);
  return indent(table(rows));
}

/** The last lines of some output, set off as a quotation. */
export function outputView(output: string, most: number): string {
  const lines = plain(output).trimEnd().split("\n");
  const left = lines.length > most ? [`… ${count(lines.length - most, "earlier line")}`] : [];
  return [...left, ...lines.slice(-most)].map((line) => `  ${dim("│")} ${line}`).join("\n");
}

export async function journalView(
  { store, path }: GoalLocation<Store | undefined>,
  { goal, revision }: Journal,
): Promise<string> {
  const { closure } = goal.receipts.closure ?? {};
  const facts = [
    ...goal.acceptance.flatMap(({ id, check }) => (check ? [[`check ${id}`, check.command]] : [])),
    ...(goal.protected
      ? [["protected", `${goal.protected.globs.join(" ")} (${count(goal.protected.files.length, "file")})`]]
      : []),
    ...(goal.non_goals ?? []).map((nonGoal) => ["non-goal", nonGoal]),
    ...(closure
      ? [["outcome", closure.achieved_outcome], ...closure.remaining.map(({ kind, summary }) => [kind, summary])]
      : []),
  ];
  const sections = [
    `${bold(goal.id)}  ${dim(`revision ${revision}`)}\n${plain(goal.intent)}`,
    phasesView(goal),
    checklistView(await currentVerdicts(store, goalKey(path, goal), goal)),
    indent(table(facts.map(([name = "", text = ""]) => [dim(name), oneLine(text)]))),
  ];
  return `${sections.filter(Boolean).join("\n\n")}\n`;
}

export function verificationView({ items, unresolved_receipts }: Verification): string {
  return [
    checklistView(items),
    ...items.flatMap(({ id, output }) => (output?.trim() ? [`\n${bold(id)}\n${outputView(output, 15)}`] : [])),
    ...unresolved_receipts.map(({ phase, reason }) => `  ${MARK.warning} receipt of ${phase}: ${oneLine(reason, 300)}`),
  ].join("\n");
}

export function driveView(result: DriveResult): string {
  const { goal, turns, items, phase } = result;
  const headline =
    result.status === "completed"
      ? `${MARK.good} ${bold(goal)} completed in ${count(turns, "turn")}`
      : `${MARK.warning} ${bold(goal)} paused in ${phase} after ${count(turns, "turn")}: ${yellow(result.reason)}\n${indent(plain(result.message))}`;
  return `\n${headline}\n${checklistView(items)}`;
}
