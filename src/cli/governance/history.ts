import { agentHistory } from "../../governance/agent/operations.ts";
import { defineCommand } from "../command.ts";
import { show } from "../output.ts";
import { agentArgs, placeFlags } from "./flags.ts";
import { hostOf } from "./host.ts";

export default defineCommand({
  description: "List every command that changed an agent, oldest first",
  example: "governance history coder",
  args: { ...agentArgs, ...placeFlags },
  async run(args) {
    await using host = await hostOf(args.agent, args);
    const entries = await agentHistory(host, args.agent);
    await show(entries, async () => (await import("./history-view.ts")).historyView(host, entries));
  },
});
