import { refuseInsideTask } from "../../process/inside-task.ts";
import { isUrl, storeLocation } from "../../store/open.ts";
import { usageError } from "../../support/errors.ts";
import { defineCommand, storeFlag } from "../command.ts";
import { show } from "../output.ts";
import { positiveInteger } from "../values.ts";

export default defineCommand({
  description: "Undo the store's latest migration, deleting the tables that it made",
  example: "store rollback --from 3 --confirm agent-runtime/3/agent_runtime --allow-data-loss",
  args: {
    from: { type: "string", required: true, valueHint: "version", description: "The version that the store is at" },
    confirm: { type: "string", valueHint: "text", description: "agent-runtime/VERSION/SCHEMA" },
    "allow-data-loss": { type: "boolean", description: "Accept that the tables' rows are lost" },
    ...storeFlag,
  },
  async run(args) {
    refuseInsideTask("store rollback");
    const from = positiveInteger("from", args.from);
    const location = storeLocation(args.store);
    if (!isUrl(location)) throw usageError("only a PostgreSQL store rolls back; for a file, restore a copy of it");
    const { rollBack } = await import("../../store/postgres/rollback.ts");
    const request = { from, confirmation: args.confirm, allowDataLoss: args["allow-data-loss"] };
    const dropped = await rollBack(location, request);
    await show(
      { version: from - 1, dropped },
      async () => `Now at version ${from - 1}. Dropped ${dropped.join(", ")}.`,
    );
  },
});
