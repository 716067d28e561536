import { cancelRun } from "../../run/runs.ts";
import { defineCommand } from "../command.ts";
import { runFlags } from "./flags.ts";
import { showStatus } from "./show.ts";
import { withRuns } from "./store.ts";

export default defineCommand({
  description: "End a run for good, even while another process executes it",
  example: "run cancel tides-1",
  args: runFlags,
  run: (args) => withRuns(args, async (runs) => showStatus(await cancelRun(runs, args.id), args.store)),
});
