import { PHASES } from "../../goal/journal/vocabulary.ts";
import { addEvidence } from "../../goal/operations.ts";
import { usageError } from "../../support/errors.ts";
import { defineCommand } from "../command.ts";
import { evidenceFlags, evidenceOf, mutationFlags, revisionOf } from "./flags.ts";
import { changeNamedGoal } from "./journal.ts";

export default defineCommand({
  description: "Add evidence to the receipt of a finished phase",
  example:
    "goal evidence --revision latest --phase orient --evidence-type file --evidence-ref NOTES.md --evidence-result 'Earlier attempts'",
  args: {
    phase: { type: "string", valueHint: "phase", suggestions: PHASES, description: "The finished phase" },
    ...evidenceFlags,
    ...mutationFlags,
  },
  run(args) {
    const revision = revisionOf(args.revision);
    const evidence = evidenceOf(args);
    if (evidence.length === 0)
      throw usageError("give at least one --evidence-type, --evidence-ref and --evidence-result");
    return changeNamedGoal(args, (goal) => addEvidence(goal, revision, { phase: args.phase ?? "", evidence }));
  },
});
