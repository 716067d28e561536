import { refuseInsideTask } from "../../process/inside-task.ts";
import { parseJson } from "../../run/language/values.ts";
import { resolveRun } from "../../run/resolve.ts";
import { usageError } from "../../support/errors.ts";
import { defineCommand } from "../command.ts";
import { runFlags } from "./flags.ts";
import { governanceIn } from "./fleet.ts";
import { showStatus } from "./show.ts";
import { withRuns } from "./store.ts";

export default defineCommand({
  description: "Say what became of an effect whose outcome is unknown; a worker or resume then continues the run",
  example: `run resolve release-7 --applied --output '{"id": 41}'`,
  args: {
    ...runFlags,
    retry: { type: "boolean", description: "It was not applied: send it again, with the same idempotency key" },
    applied: { type: "boolean", description: "It was applied: carry on without sending it, and charge its agent" },
    output: { type: "string", valueHint: "json", description: "With --applied, what it answered" },
  },
  run(args) {
    const { retry, applied } = args;
    if (retry === applied) throw usageError("give either --retry or --applied");
    if (retry && args.output !== undefined) throw usageError("--output goes with --applied");
    const output = args.output === undefined ? undefined : parseJson(args.output);
    if (args.output !== undefined && output === undefined) {
      throw usageError(`--output must be JSON, such as '{"id": 41}' or '"text"'`);
    }
    refuseInsideTask("run resolve");
    return withRuns(args, async (runs, store) =>
      showStatus(await resolveRun({ runs, governance: governanceIn(store) }, args.id, { applied, output }), args.store),
    );
  },
});
