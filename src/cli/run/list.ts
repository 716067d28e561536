import { listRuns } from "../../run/runs.ts";
import { STATUSES } from "../../run/store/run-store.ts";
import { sqlRunStore } from "../../run/store/sql-run-store.ts";
import { openExistingStore } from "../../store/open.ts";
import { defineCommand, storeFlag } from "../command.ts";
import { show } from "../output.ts";
import { positiveInteger } from "../values.ts";
import { statusOf } from "./summary.ts";

export default defineCommand({
  description: "List runs, newest first",
  example: "run list --status suspended",
  args: {
    status: { type: "enum", options: [...STATUSES], description: "Only runs that stand so" },
    limit: { type: "string", default: "100", valueHint: "n", description: "At most this many" },
    before: { type: "string", valueHint: "id", description: "Only runs older than this one" },
    ...storeFlag,
  },
  async run(args) {
    const filter = { status: args.status, before: args.before, limit: positiveInteger("limit", args.limit) };
    const store = await openExistingStore(args.store);
    const runs = store ? await listRuns(sqlRunStore(store), filter).finally(() => store.close()) : [];
    const statuses = runs.map((run) => statusOf(run, args.store));
    await show(statuses, async () => (await import("./view.ts")).listView(statuses, filter.limit));
  },
});
