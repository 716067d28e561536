import type { AdvanceInput } from "../../goal/journal/transitions.ts";
import { EVIDENCE_TYPES, PHASES } from "../../goal/journal/vocabulary.ts";
import { advancePhase } from "../../goal/operations.ts";
import { usageError } from "../../support/errors.ts";
import { type Args, defineCommand, type Flags } from "../command.ts";
import { pair } from "../values.ts";
import { evidenceFlags, evidenceOf, mutationFlags, revisionOf, zipRecords } from "./flags.ts";
import { changeNamedGoal } from "./journal.ts";
import { proving } from "./proving.ts";

const closureFlags = {
  outcome: { type: "string", valueHint: "text", description: "For closure: what was achieved" },
  cleanup: { type: "string", valueHint: "text", description: "For closure: what was cleaned up" },
  remaining: { type: "string", multiple: true, valueHint: "debt|risk=text", description: "For closure: what is left" },
  "no-remaining": { type: "boolean", description: "For closure: nothing is left" },
  "next-type": {
    type: "string",
    multiple: true,
    valueHint: "type",
    suggestions: EVIDENCE_TYPES,
    description: "For closure: the next work's evidence type",
  },
  "next-ref": { type: "string", multiple: true, valueHint: "text", description: "For closure: where the next work is" },
  "next-result": {
    type: "string",
    multiple: true,
    valueHint: "text",
    description: "For closure: what the next work is",
  },
} as const satisfies Flags;

function closureOf(args: Args<typeof closureFlags>): AdvanceInput["closure"] {
  if (args["no-remaining"] === args.remaining.length > 0)
    throw usageError("closure takes either --remaining or --no-remaining");
  return {
    outcome: args.outcome ?? "",
    cleanup: args.cleanup ?? "",
    remaining: args.remaining
      .map((text) => pair("remaining", "KIND=TEXT", text))
      .map(([kind, summary]) => ({ kind, summary })),
    next: zipRecords("next", args["next-type"], args["next-ref"], args["next-result"]),
  };
}

export default defineCommand({
  description: "Finish the current phase with a receipt",
  example:
    "goal advance --revision latest --phase orient --summary 'Read the code' --evidence-type command --evidence-ref 'git log' --evidence-result 'No earlier attempt'",
  args: {
    phase: { type: "string", valueHint: "phase", suggestions: PHASES, description: "The current phase" },
    summary: { type: "string", valueHint: "text", description: "What was done in it" },
    ...evidenceFlags,
    ...closureFlags,
    ...mutationFlags,
  },
  run(args) {
    const { phase = "", summary = "" } = args;
    const revision = revisionOf(args.revision);
    const input = {
      phase,
      summary,
      evidence: evidenceOf(args),
      closure: phase === "closure" ? closureOf(args) : undefined,
    };
    return changeNamedGoal(args, (goal) => advancePhase(goal, revision, input, proving()));
  },
});
