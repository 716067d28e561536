import { goalWithHistory, historyOf } from "../../goal/history.ts";
import { realLocation } from "../../goal/journal/file.ts";
import { formatJournal } from "../../goal/journal/format.ts";
import { journalAtRevision } from "../../goal/revisions.ts";
import { openExistingStore } from "../../store/open.ts";
import { RuntimeError } from "../../support/errors.ts";
import { defineCommand } from "../command.ts";
import { print, show } from "../output.ts";
import { positiveInteger } from "../values.ts";
import { goalFlags } from "./flags.ts";

export default defineCommand({
  description: "Show a goal's revisions, and each agent turn with its output",
  example: "goal history --turn 3",
  args: {
    revision: { type: "string", valueHint: "n", description: "Print the journal as it was at this revision" },
    turn: { type: "string", valueHint: "n", description: "Show only this turn, with all of its output" },
    key: { type: "string", valueHint: "key", description: "A goal from goal list, in place of --journal" },
    ...goalFlags,
  },
  async run(args) {
    const revision = args.revision && positiveInteger("revision", args.revision);
    const only = args.turn && positiveInteger("turn", args.turn);
    const store = await openExistingStore(args.store);
    if (!store) throw new RuntimeError("journal_io", "there is no store yet, so no goal has a history on this machine");
    const goal = await goalWithHistory({ store, path: realLocation(args.journal) }, args.key);
    if (revision) return print(formatJournal(await journalAtRevision(store, goal, revision)).printed);

    const history = await historyOf(store, goal);
    if (!only) return show(history, async () => (await import("./history-view.ts")).historyView(history));
    const turn = history.turns[only - 1];
    if (!turn) throw new RuntimeError("not_found", `goal ${goal.id} has had ${history.turns.length} turns`);
    await show(turn, async () => (await import("./history-view.ts")).turnView(turn, Infinity));
  },
});
