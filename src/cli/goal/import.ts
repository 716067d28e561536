import { importGoal } from "../../goal/repair.ts";
import { defineCommand } from "../command.ts";
import { goalFlags } from "./flags.ts";
import { changeNamedGoal } from "./journal.ts";

export default defineCommand({
  description: "Accept a journal file that was edited or rolled back",
  example: "goal import --journal goal.json",
  args: goalFlags,
  run: (args) => changeNamedGoal(args, importGoal),
});
