import { printedForm } from "../../goal/journal/format.ts";
import { defineCommand } from "../command.ts";
import { personReads, print } from "../output.ts";
import { goalFlags } from "./flags.ts";
import { readNamedGoal } from "./journal.ts";

export default defineCommand({
  description: "Show where a goal stands, without running anything",
  example: "goal status --journal goal.json",
  args: goalFlags,
  async run(args) {
    const { location, reading } = await readNamedGoal(args);
    await print(
      personReads()
        ? await (await import("./view.ts")).journalView(location, reading.journal())
        : printedForm(reading.file),
    );
  },
});
