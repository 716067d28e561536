import { activateAgent } from "../../governance/agent/manage.ts";
import { overviewOf } from "../../governance/status.ts";
import { refuseInsideTask } from "../../process/inside-task.ts";
import { defineCommand } from "../command.ts";
import { agentArgs, placeFlags } from "./flags.ts";
import { hostOf } from "./host.ts";
import { showStatus } from "./show.ts";

export default defineCommand({
  description: "Let a suspended agent work again",
  example: "governance activate coder",
  args: { ...agentArgs, ...placeFlags },
  async run(args) {
    refuseInsideTask("governance activate");
    await using host = await hostOf(args.agent, args);
    await activateAgent(host, args.agent);
    await showStatus(await overviewOf(host, args.agent));
  },
});
