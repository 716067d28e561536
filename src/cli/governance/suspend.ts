import { suspendAgent } from "../../governance/agent/manage.ts";
import { loadPlatform, NO_PLATFORM } from "../../governance/limits/platform.ts";
import { overviewOf } from "../../governance/status.ts";
import { defineCommand } from "../command.ts";
import { agentArgs, placeFlags } from "./flags.ts";
import { hostOf } from "./host.ts";
import { showStatus } from "./show.ts";

export default defineCommand({
  description: "Stop an agent now: its Tasks end and nothing new is admitted",
  example: "governance suspend coder",
  args: {
    ...agentArgs,
    reason: { type: "string", valueHint: "text", description: "Shown by status and in every denial" },
    ...placeFlags,
  },
  async run(args) {
    // A mistake in limits.yaml must not stand in the way of stopping an agent.
    const platform = await loadPlatform(process.env).catch(() => NO_PLATFORM);
    await using host = await hostOf(args.agent, { ...args, platform });
    await suspendAgent(host, args.agent, args.reason);
    await showStatus(await overviewOf(host, args.agent));
  },
});
