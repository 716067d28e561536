import { parseDocument, validate } from "../../support/document.ts";
import reportValidator from "./report.validator.ts";
import type { Report } from "./schema.ts";

/** The report in a line of an agent's output, still as text, if the line is meant as one. */
export function reportIn(line: string): string | undefined {
  if (!/"(?:phase|item|blocked)"\s*:/.test(line)) return undefined;
  const text = /^`?(\{.*\})`?$/s.exec(Bun.stripANSI(line).trim())?.[1];
  if (!text) return undefined;
  try {
    const { phase, item, blocked } = JSON.parse(text);
    return [phase, item, blocked].some((value) => typeof value === "string") ? text : undefined;
  } catch {
    // A botched report is kept, so that the agent can be told.
    return /^\{\s*"(?:phase|item|blocked)"/.test(text) ? text : undefined;
  }
}

export async function parseReport(text: string): Promise<Report> {
  const source = { name: "report", code: "invalid_report" };
  await parseDocument({ ...source, text }, "json");
  // Models write null for "not applicable".
  const tidy = (_: string, value: unknown): unknown =>
    typeof value === "string" ? value.toWellFormed() : (value ?? undefined);
  return validate({ ...source, value: JSON.parse(text, tidy) }, reportValidator);
}
