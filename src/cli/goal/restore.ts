import { restoreGoal } from "../../goal/repair.ts";
import { defineCommand } from "../command.ts";
import { goalFlags } from "./flags.ts";
import { changeNamedGoal } from "./journal.ts";

export default defineCommand({
  description: "Rewrite the journal file from the store",
  example: "goal restore --journal goal.json",
  args: goalFlags,
  run: (args) => changeNamedGoal(args, (goal) => restoreGoal(goal)),
});
