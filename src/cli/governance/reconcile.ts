import { reconcile, reconcileAll } from "../../governance/ledger/reconcile.ts";
import { refuseInsideTask } from "../../process/inside-task.ts";
import { usageError } from "../../support/errors.ts";
import { defineCommand } from "../command.ts";
import { show } from "../output.ts";
import { chargesIn } from "./amounts.ts";
import { agentArgs, placeFlags } from "./flags.ts";
import { hostOf } from "./host.ts";

export default defineCommand({
  description: "Say what became of an indeterminate effect",
  example: 'governance reconcile mailer --all --outcome not_applied --proof "mail log, 12:00 to 12:05"',
  args: {
    ...agentArgs,
    "effect-id": { type: "string", valueHint: "id", description: "The effect" },
    "request-digest": { type: "string", valueHint: "digest", description: "Its requestDigest, from effects" },
    all: { type: "boolean", description: "Every indeterminate effect, in place of one" },
    outcome: {
      type: "enum",
      options: ["succeeded", "not_applied"],
      required: true,
      description: "succeeded spends the hold; not_applied refunds it",
    },
    proof: { type: "string", required: true, valueHint: "ref", description: "Where the outcome can be checked" },
    charge: { type: "string", multiple: true, valueHint: "id=amount", description: "The true cost, if not the hold" },
    ...placeFlags,
  },
  async run(args) {
    refuseInsideTask("governance reconcile");
    const { agent, all, outcome, proof, "effect-id": effectId, "request-digest": requestDigest } = args;
    const cost = chargesIn(args.charge);
    if (all && (effectId !== undefined || requestDigest !== undefined || args.charge.length > 0)) {
      throw usageError("--all takes no --effect-id, --request-digest or --charge");
    }
    const one = effectId && requestDigest ? { effectId, requestDigest, cost } : undefined;
    if (!all && !one) throw usageError("give --effect-id and --request-digest, or --all");
    await using host = await hostOf(agent, args);
    const finding = { outcome, proof };
    const result = await (one ? reconcile(host, agent, { ...finding, ...one }) : reconcileAll(host, agent, finding));
    await show(result, async () => (await import("./ledger-view.ts")).receiptsView(agent, [result].flat(), false));
  },
});
