import type { Turn } from "../../goal/drive/turns.ts";
import type { GoalSummary, History } from "../../goal/history.ts";
import type { Revision } from "../../goal/revisions.ts";
import { count } from "../../support/text.ts";
import { bold, dim, green, indent, MARK, oneLine, plain, table, yellow } from "../style.ts";
import { turnEnding } from "./progress.ts";
import { outputView } from "./view.ts";

const LINES_PER_TURN = 12;

function when(time: string): string {
  return dim(`${time.slice(0, 10)} ${time.slice(11, 19)}`);
}

export function listView(goals: GoalSummary[]): string {
  if (goals.length === 0) return 'No goals yet. Start one with "agent-runtime goal init".';
  const standing = ({ state, phase, paused, current }: GoalSummary): string => {
    if (state === "completed" && !paused) return green(state);
    return current ? (paused ? yellow(`${phase}, ${paused.reason}`) : phase) : dim(`${phase}, replaced`);
  };
  const rows = goals.map((goal) => [
    bold(goal.id),
    standing(goal),
    `${goal.turns}`,
    when(goal.updated_at),
    dim(goal.key),
    oneLine(goal.journal, 200),
  ]);
  return table([["GOAL", "STANDS AT", "TURNS", "UPDATED (UTC)", "KEY", "JOURNAL"].map(dim), ...rows]);
}

function subjectOf({ change }: Revision): string {
  switch (change?.type) {
    case "add":
    case "claim":
      return change.item;
    case "prove":
      return change.observations.map(({ item }) => item).join(", ");
    case "evidence":
      return change.phase;
    case "advance":
      return `${change.phase}: ${change.summary}`;
    case "protect":
      return count(change.files.length, "file");
    default:
      return "";
  }
}

export function turnSummary(turn: Omit<Turn, "output">): string {
  const ending = turn.state === "running" && turn.exit_code === undefined ? "not finished" : turnEnding(turn);
  const refusals = turn.refusals.map((refusal) => `\n  ${MARK.bad} ${plain(refusal)}`).join("");
  return `${bold(`turn ${turn.turn}`)}  ${dim(`from ${turn.phase} · ${plain(ending)}`)}${refusals}`;
}

export function turnView(turn: Turn, lines: number): string {
  return turn.output ? `${turnSummary(turn)}\n${outputView(turn.output, lines)}` : turnSummary(turn);
}

export function historyView({ goal, journal, revisions, turns }: History): string {
  const rows = revisions.map((entry) => [`${entry.revision}`, when(entry.at), entry.action, oneLine(subjectOf(entry))]);
  const heading = `${bold(goal)}  ${dim(plain(journal))}`;
  return [heading, indent(table(rows)), ...turns.map((turn) => turnView(turn, LINES_PER_TURN))].join("\n\n");
}
