import { checkItem } from "../../goal/operations.ts";
import { defineCommand } from "../command.ts";
import { evidenceFlags, evidenceOf, mutationFlags, revisionOf } from "./flags.ts";
import { changeNamedGoal } from "./journal.ts";
import { proving } from "./proving.ts";

export default defineCommand({
  description: "Complete an item: run its check, or claim it with evidence if it has none",
  example: "goal check --revision latest --item tests",
  args: { item: { type: "string", valueHint: "id", description: "The item" }, ...evidenceFlags, ...mutationFlags },
  run(args) {
    const revision = revisionOf(args.revision);
    const input = { item: args.item ?? "", evidence: evidenceOf(args) };
    return changeNamedGoal(args, (goal) => checkItem(goal, revision, input, proving()));
  },
});
