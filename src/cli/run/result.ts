import type { Adapters } from "../../run/host.ts";
import { type RunResult, runResult } from "../../run/runs.ts";
import { defineCommand } from "../command.ts";
import { preferJson, show } from "../output.ts";
import { moduleFlag, runFlags } from "./flags.ts";
import { withRuns } from "./store.ts";
import { exitCodeOf, summaryOf } from "./summary.ts";

async function ownAdapters(args: { "runtime-module"?: string }, { settings }: RunResult): Promise<Adapters> {
  const { hostFiles, moduleAdapters } = await import("./host.ts");
  return moduleAdapters(hostFiles(args, settings));
}

export default defineCommand({
  description: "Print a run's result, and exit as the run did",
  example: "run result tides-1",
  args: {
    ...runFlags,
    wait: { type: "boolean", description: "Wait for a run that is under way to stop" },
    full: { type: "boolean", description: "Add a completed run's variables, step results and transcript" },
    artifacts: { type: "string", valueHint: "dir", description: "Save a completed run's artifacts in this folder" },
    ...moduleFlag,
  },
  run: (args) =>
    withRuns(args, async (runs) => {
      const result = await runResult(runs, args.id, { wait: args.wait });
      const completed = result.status === "completed";
      // A run's own module knows where it put the artifacts, and what language its conditions are in.
      const needsHost = completed && (args.full || args.artifacts !== undefined);
      const host = { runs, ...(needsHost && (await ownAdapters(args, result))) };
      if (completed && args.artifacts !== undefined) {
        const { saveArtifacts } = await import("../../run/artifacts/save.ts");
        result.artifacts = await saveArtifacts(host, result.artifacts ?? [], args.artifacts);
      }
      const summary = summaryOf(result, args.store);
      const full = args.full && completed;
      const details = full && (await (await import("../../run/details.ts")).runDetails(host, args.id));
      if (details) preferJson();
      await show({ ...summary, ...details }, async () => (await import("./view.ts")).resultView(summary));
      return exitCodeOf(result);
    }),
});
