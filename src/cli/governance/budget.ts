import { setBudgets } from "../../governance/agent/manage.ts";
import { overviewOf } from "../../governance/status.ts";
import { refuseInsideTask } from "../../process/inside-task.ts";
import { defineCommand } from "../command.ts";
import { capsIn } from "./amounts.ts";
import { agentArgs, placeFlags } from "./flags.ts";
import { hostOf } from "./host.ts";
import { showStatus } from "./show.ts";

export default defineCommand({
  description: "Set a cap, keeping what was spent",
  example: "governance budget coder seconds=14400/day",
  args: {
    ...agentArgs,
    cap: {
      type: "positional",
      required: true,
      multiple: true,
      description: "ID=AMOUNT, or ID=AMOUNT/hour|day|week|month|total; without a period, a cap keeps its own",
    },
    ...placeFlags,
  },
  async run(args) {
    refuseInsideTask("governance budget");
    const changes = capsIn(args.cap).map((cap, index) => ({ cap, samePeriod: !/=.*\//.test(args.cap[index] ?? "") }));
    await using host = await hostOf(args.agent, args);
    await setBudgets(host, args.agent, changes);
    await showStatus(await overviewOf(host, args.agent));
  },
});
