import { runStatus } from "../../run/runs.ts";
import { defineCommand } from "../command.ts";
import { runFlags } from "./flags.ts";
import { showStatus } from "./show.ts";
import { withRuns } from "./store.ts";

export default defineCommand({
  description: "Show where a run stands",
  example: "run status tides-1",
  args: runFlags,
  run: (args) => withRuns(args, async (runs) => showStatus(await runStatus(runs, args.id), args.store)),
});
