import { runResult } from "../../run/runs.ts";
import { defineCommand } from "../command.ts";
import { preferJson, show } from "../output.ts";
import { runFlags } from "./flags.ts";
import { withRuns } from "./store.ts";
import { exitCodeOf, summaryOf } from "./summary.ts";

export default defineCommand({
  description: "Print a run's result, and exit as the run did",
  example: "run result tides-1",
  args: {
    ...runFlags,
    wait: { type: "boolean", description: "Wait for a run that is under way to stop" },
    full: { type: "boolean", description: "Add a completed run's variables, step results and transcript" },
  },
  run: (args) =>
    withRuns(args, async (runs) => {
      const result = await runResult(runs, args.id, { wait: args.wait });
      const summary = summaryOf(result, args.store);
      const full = args.full && result.status === "completed";
      const details = full && (await (await import("../../run/details.ts")).runDetails({ runs }, args.id));
      if (details) preferJson();
      await show({ ...summary, ...details }, async () => (await import("./view.ts")).resultView(summary));
      return exitCodeOf(result);
    }),
});
