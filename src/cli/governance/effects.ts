import type { Host } from "../../governance/host.ts";
import { EFFECT_STATES, type EffectState } from "../../governance/ledger/effect.ts";
import { listReceipts } from "../../governance/ledger/receipts.ts";
import { defineCommand } from "../command.ts";
import { personReads, print, show } from "../output.ts";
import { positiveInteger } from "../values.ts";
import { agentArgs, placeFlags } from "./flags.ts";
import { hostOf } from "./host.ts";

const SCREENFUL = 40;
const PAGE = 500;

export default defineCommand({
  description: "List an agent's receipts, oldest first",
  example: "governance effects coder --state indeterminate",
  args: {
    ...agentArgs,
    state: { type: "enum", options: [...EFFECT_STATES], description: "Only those in this state" },
    last: { type: "string", valueHint: "n", description: `Only the latest; on a terminal, ${SCREENFUL} by default` },
    ...placeFlags,
  },
  async run(args) {
    const { agent, state } = args;
    const limit = args.last === undefined ? SCREENFUL : positiveInteger("last", args.last);
    await using host = await hostOf(agent, args);
    if (args.last === undefined && !personReads()) return await printAll(host, agent, state);
    const receipts = await listReceipts(host, agent, { state, limit, latest: true });
    const cut = args.last === undefined && receipts.length === limit;
    await show(receipts, async () => (await import("./ledger-view.ts")).receiptsView(agent, receipts, cut));
  },
});

/** A page at a time, so that memory does not grow with the ledger. */
async function printAll(host: Host, agentId: string, state?: EffectState): Promise<void> {
  // Holds are read whole in any case.
  const limit = state === "admitted" || state === "indeterminate" ? Infinity : PAGE;
  for (let after: number | undefined; ; ) {
    const page = await listReceipts(host, agentId, { state, after, limit });
    const opening = after === undefined ? "[" : page.length > 0 ? "," : "";
    await print(`${opening}${JSON.stringify(page).slice(1, -1)}${page.length < limit ? "]\n" : ""}`);
    if (page.length < limit) return;
    after = page.at(-1)?.sequence;
  }
}
