import { verifyGoal } from "../../goal/proof/verify.ts";
import { adoptOrphans } from "../../process/orphans.ts";
import { openExistingStore } from "../../store/open.ts";
import { RuntimeError } from "../../support/errors.ts";
import { some } from "../../support/text.ts";
import { defineCommand } from "../command.ts";
import { show } from "../output.ts";
import { interruption } from "../signals.ts";
import { goalFlags } from "./flags.ts";
import { readNamedGoal } from "./journal.ts";

export default defineCommand({
  description: "Run the checks and resolve the evidence, changing nothing",
  example: "goal verify --journal goal.json",
  args: goalFlags,
  async run(args) {
    const { location, reading } = await readNamedGoal(await openExistingStore(args.store), args.journal, {
      adopt: false,
    });
    adoptOrphans();
    const result = await verifyGoal(location, reading, { signal: interruption() });
    await show(result, async () => (await import("./view.ts")).verificationView(result));
    if (result.ok) return;
    const failed = result.items.flatMap(({ id, reason }) => (reason ? [`${id} (${reason})`] : []));
    throw new RuntimeError("check_failed", result.broken_pins ?? `goal ${result.goal} is not proven: ${some(failed)}`);
  },
});
