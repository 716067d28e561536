import { listGoals } from "../../goal/history.ts";
import { openExistingStore } from "../../store/open.ts";
import { defineCommand, storeFlag } from "../command.ts";
import { eventsFlag } from "../events-flag.ts";
import { show } from "../output.ts";

export default defineCommand({
  description: "List every goal in the store",
  example: "goal list",
  args: { ...storeFlag, ...eventsFlag },
  async run(args) {
    const store = await openExistingStore(args.store);
    const goals = store ? await listGoals(store) : [];
    await show(goals, async () => (await import("./history-view.ts")).listView(goals));
  },
});
