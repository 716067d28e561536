import { type Overview, overviewOf, overviewOfAll } from "../../governance/status.ts";
import { defineCommand } from "../command.ts";
import { show } from "../output.ts";
import { placeFlags } from "./flags.ts";
import { existingHost, hostOf } from "./host.ts";
import { showStatus } from "./show.ts";

export default defineCommand({
  description: "Show an agent's state and budgets, or those of all",
  example: "governance status coder",
  args: {
    agent: { type: "positional", required: false, description: "The agent's name" },
    full: { type: "boolean", description: "Add the head and every limit in force to the JSON" },
    ...placeFlags,
  },
  async run(args) {
    const details = ({ head, limits }: Overview): object => (args.full ? { head, limits } : {});
    if (args.agent !== undefined) {
      await using host = await hostOf(args.agent, args);
      const overview = await overviewOf(host, args.agent);
      return await showStatus(overview, details(overview));
    }
    await using host = await existingHost(args);
    const all = host ? await overviewOfAll(host) : [];
    const statuses = all.map((overview) => ({ ...overview.status, ...details(overview) }));
    await show(statuses, async () => (await import("./status-view.ts")).agentsView(all));
  },
});
