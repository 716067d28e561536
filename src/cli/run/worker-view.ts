import type { RunEvent } from "../../run/events.ts";
import { bold, cyan, dim, MARK, oneLine, plain } from "../style.ts";
import { waitCommand } from "./summary.ts";

const MARKS: Partial<Record<RunEvent["type"], string>> = {
  "run.started": MARK.current,
  "run.resumed": MARK.current,
  "run.completed": MARK.good,
  "run.failed": MARK.bad,
  "run.cancelled": MARK.bad,
};

export function submittedView(runId: string, status: string, store: string | undefined): string {
  return `${MARK.open} ${bold(plain(runId))} ${status}\n  ${dim("to wait for it:")} ${cyan(plain(waitCommand(runId, store)))}`;
}

export function readyView(store: string, concurrency: number): string {
  return `Taking runs from ${store}, ${concurrency} at a time. ${dim("Ctrl-C hands them back.")}`;
}

export function eventView({ type, runId, timestamp, data = {} }: RunEvent): string {
  const { reason, error } = data as { reason?: string; error?: { message: string } };
  const why = oneLine(error?.message ?? reason ?? "", 200);
  return `${dim(timestamp.slice(11, 19))} ${MARKS[type] ?? MARK.warning} ${plain(runId)} ${type.slice(4)} ${dim(why)}`;
}
