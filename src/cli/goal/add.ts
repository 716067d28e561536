import { addItem } from "../../goal/operations.ts";
import { usageError } from "../../support/errors.ts";
import { defineCommand } from "../command.ts";
import { checkFlags, mutationFlags, revisionOf } from "./flags.ts";
import { changeNamedGoal } from "./journal.ts";

export default defineCommand({
  description: "Add an item to the checklist",
  example: "goal add --revision latest --id lint --acceptance 'The linter is quiet' --check 'npm run lint'",
  args: {
    id: { type: "string", valueHint: "id", description: "The item's name" },
    acceptance: { type: "string", valueHint: "text", description: "What must hold" },
    check: { type: "string", valueHint: "command", description: "A shell command that proves it" },
    ...checkFlags,
    ...mutationFlags,
  },
  run(args) {
    const { id = "", acceptance = "", check, "check-env": checkEnv, "check-timeout": checkTimeout } = args;
    if (check === undefined && (checkEnv.length > 0 || checkTimeout))
      throw usageError("--check-env and --check-timeout need --check");
    const revision = revisionOf(args.revision);
    return changeNamedGoal(args, (goal) => addItem(goal, revision, { id, acceptance, check, checkEnv, checkTimeout }));
  },
});
