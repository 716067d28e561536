import { adoptOrphans } from "../../process/orphans.ts";
import { RuntimeError } from "../../support/errors.ts";
import type { GovernedResult } from "../../task/governed.ts";
import { readTaskManifest } from "../../task/manifest.ts";
import { observeRefusal, UNKNOWN_TASK } from "../../task/observed.ts";
import { resultJson } from "../../task/result-json.ts";
import { runTask } from "../../task/run.ts";
import { prepareTask } from "../../task/task.ts";
import { defineCommand } from "../command.ts";
import { governedFlags, missionFlag } from "../governance/flags.ts";
import { personReads, print, printError } from "../output.ts";
import { interruption } from "../signals.ts";
import { taskFlags } from "./flags.ts";

export default defineCommand({
  description: "Run a Task and print its result",
  example: "task run --manifest examples/basic/agent.json --workspace examples/basic",
  args: {
    ...taskFlags,
    ...governedFlags,
    ...missionFlag,
    stream: { type: "boolean", description: "Mirror the command's output to stderr as it comes" },
  },
  async run(args) {
    const manifest = await observeRefusal(UNKNOWN_TASK, () => readTaskManifest(args.manifest));
    const task = await observeRefusal(manifest.id, () => prepareTask(manifest, args.workspace));
    adoptOrphans();
    const options = { signal: interruption(), onOutput: args.stream ? printError : undefined };
    const { stoppedBy, metering, ...result }: GovernedResult =
      args.agent === undefined
        ? await runTask(task, options)
        : await (await import("./governed.ts")).runAsAgent(args.agent, args, manifest, task, options);

    if (personReads()) await print((await import("./view.ts")).resultView(result, { withOutput: !args.stream }));
    else for (const piece of resultJson(result)) await print(piece);
    if (stoppedBy) throw stoppedBy;
    if (metering?.denial) throw metering.denial;
    if (result.accepted) return;
    const code = result.cancelled ? "cancelled" : result.timed_out ? "timed_out" : "not_accepted";
    throw new RuntimeError(code, `Task "${task.id}" was not accepted: ${result.rejection}`);
  },
});
