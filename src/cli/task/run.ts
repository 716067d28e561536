import { adoptOrphans } from "../../process/orphans.ts";
import { RuntimeError } from "../../support/errors.ts";
import { performTask } from "../../task/perform.ts";
import { resultJson } from "../../task/result-json.ts";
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
    const { agent } = args;
    adoptOrphans();
    await using opened = new AsyncDisposableStack();
    const { stoppedBy, metering, ...result } = await performTask(args.manifest, {
      workspace: args.workspace,
      signal: interruption(),
      onOutput: args.stream ? printError : undefined,
      governor:
        agent === undefined ? undefined : async () => (await import("./governed.ts")).governorOf(agent, args, opened),
    });

    if (personReads()) await print((await import("./view.ts")).resultView(result, { withOutput: !args.stream }));
    else for (const piece of resultJson(result)) await print(piece);
    if (stoppedBy) throw stoppedBy;
    if (metering?.denial) throw metering.denial;
    if (result.accepted) return;
    const code = result.cancelled ? "cancelled" : result.timed_out ? "timed_out" : "not_accepted";
    throw new RuntimeError(code, `Task "${result.agent_id}" was not accepted: ${result.rejection}`);
  },
});
