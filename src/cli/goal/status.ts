import { printedForm } from "../../goal/journal/format.ts";
import { vouchedJournal } from "../../goal/vouched.ts";
import { openExistingStore } from "../../store/open.ts";
import { defineCommand } from "../command.ts";
import { personReads, print } from "../output.ts";
import { goalFlags } from "./flags.ts";

export default defineCommand({
  description: "Show where a goal stands, without running anything",
  example: "goal status --journal goal.json",
  args: goalFlags,
  async run(args) {
    const store = await openExistingStore(args.store);
    const vouched = store && !personReads() && (await vouchedJournal(store, args.journal));
    if (vouched) return print(printedForm(vouched));

    const { location, reading } = await (await import("./journal.ts")).readNamedGoal(store, args.journal);
    if (!personReads()) return print(printedForm(reading.file));
    await print(await (await import("./view.ts")).journalView(location, reading.journal()));
  },
});
