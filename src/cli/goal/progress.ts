import type { DriveEvent } from "../../goal/drive/driver.ts";
import type { Turn } from "../../goal/drive/turns.ts";
import { formatDuration } from "../../support/duration.ts";
import { printError } from "../output.ts";

export function turnEnding({ exit_code, duration_ms, rejection }: Omit<Turn, "output">): string {
  if (exit_code === undefined) return "cut short";
  return `${exit_code < 0 ? rejection : `exit ${exit_code}`}, ${formatDuration(duration_ms ?? 0)}`;
}

/** A line for each turn, for a log. Refusals quote the agent, so they are written as JSON strings. */
export function logProgress(event: DriveEvent): void {
  if (event.type !== "turn_settled") return;
  const { turn, goal } = event;
  const reached = goal.state === "completed" ? "closed" : `now in ${goal.current_phase}`;
  const refusals = turn.refusals.map((refusal) => `; refused ${JSON.stringify(refusal)}`).join("");
  printError(`turn ${turn.turn} (${turnEnding(turn)}): ${reached}${refusals}\n`);
}
