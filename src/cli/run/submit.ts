import { defineCommand } from "../command.ts";
import { preferJson, show } from "../output.ts";
import { governanceIn, openSharedStore } from "./fleet.ts";
import { configuredHost, hostFiles } from "./host.ts";
import { requestFlags, requestOf } from "./request.ts";

export default defineCommand({
  description: "Queue a manifest for the workers of a PostgreSQL store",
  example: "run submit examples/runs/approval.agent.yaml --store postgres://db.example.com/agents",
  args: {
    ...requestFlags,
    config: { ...requestFlags.config, description: "Check the manifest against this file; workers use their own" },
    format: { ...requestFlags.format, description: "By default pretty on a terminal and json otherwise" },
    "show-reasoning": { type: "boolean", description: "Accepted as by start; nothing is streamed" },
  },
  async run(args) {
    const checkAgainst = args.config || args["runtime-module"] ? await configuredHost(hostFiles(args)) : undefined;
    const { request, source } = await requestOf(args, checkAgainst);
    const store = await openSharedStore("run submit", args.store);
    try {
      const { queueEngine } = await import("../../run/workers/queue-engine.ts");
      const engine = await queueEngine(store, { governance: governanceIn(store), checkAgainst, source });
      const { runId, status } = await engine.status(await engine.submit(request));
      if (args.format && args.format !== "pretty") preferJson();
      await show({ runId, status }, async () =>
        (await import("./worker-view.ts")).submittedView(runId, status, args.store),
      );
    } finally {
      await store.close();
    }
  },
});
