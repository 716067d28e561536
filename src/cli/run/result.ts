import { runResult } from "../../run/runs.ts";
import { defineCommand } from "../command.ts";
import { show } from "../output.ts";
import { runFlags } from "./flags.ts";
import { withRuns } from "./store.ts";
import { exitCodeOf, summaryOf } from "./summary.ts";

export default defineCommand({
  description: "Print a run's result, and exit as the run did",
  example: "run result tides-1",
  args: { ...runFlags, wait: { type: "boolean", description: "Wait for a run that is under way to stop" } },
  run: (args) =>
    withRuns(args, async (runs) => {
      const result = await runResult(runs, args.id, { wait: args.wait });
      const summary = summaryOf(result, args.store);
      await show(summary, async () => (await import("./view.ts")).resultView(summary));
      return exitCodeOf(result);
    }),
});
