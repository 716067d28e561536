import { isFinal, runStatus } from "../../run/runs.ts";
import { defineCommand } from "../command.ts";
import { execute } from "./execute.ts";
import { executionFlags, runFlags, settingsOf } from "./flags.ts";
import { configuredHost, hostFiles } from "./host.ts";
import { withRuns } from "./store.ts";

export default defineCommand({
  description: "Continue a run that was killed, interrupted, paused or failed",
  example: "run resume tides-1",
  args: {
    ...runFlags,
    ...executionFlags,
    config: { ...executionFlags.config, description: "The configuration, if not the file that the run last used" },
  },
  run(args) {
    const settings = settingsOf(args);
    return withRuns(args, async (runs, store) => {
      const run = await runStatus(runs, args.id);
      const files = hostFiles(args, run.settings);
      const adapters = isFinal(run) || run.ticket ? {} : await configuredHost(files);
      return execute(args, { store, adapters, queued: run.ticket && run }, (engine) =>
        engine.resume({ runId: args.id, ...settings, ...files }),
      );
    });
  },
});
