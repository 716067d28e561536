import { protectFiles } from "../../goal/protect.ts";
import { usageError } from "../../support/errors.ts";
import { defineCommand } from "../command.ts";
import { mutationFlags, protectFlag, revisionOf } from "./flags.ts";
import { changeNamedGoal } from "./journal.ts";

export default defineCommand({
  description: "Pin files, so that changing or removing one fails every check",
  example: "goal protect --protect 'test/**' --protect Makefile",
  args: {
    glob: { type: "positional", required: false, multiple: true, description: "The same as --protect" },
    ...protectFlag,
    accept: { type: "boolean", description: "Pin all protected files again, as they are now" },
    ...mutationFlags,
    revision: { ...mutationFlags.revision, required: false, default: "latest" },
  },
  run(args) {
    const globs = [...args.glob, ...args.protect];
    if (globs.length === 0 && !args.accept) throw usageError("give a glob to protect, or --accept");
    const revision = revisionOf(args.revision);
    return changeNamedGoal(args, (goal) => protectFiles(goal, revision, { globs, accept: args.accept }));
  },
});
