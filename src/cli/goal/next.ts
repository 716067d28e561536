import { briefOf } from "../../goal/brief.ts";
import { openExistingStore } from "../../store/open.ts";
import { defineCommand } from "../command.ts";
import { personReads, print } from "../output.ts";
import { goalFlags } from "./flags.ts";
import { readNamedGoal } from "./journal.ts";

export default defineCommand({
  description: "Print a brief from which an agent with no memory can continue",
  example: "goal next | ./my-agent",
  args: goalFlags,
  async run(args) {
    const { location, reading } = await readNamedGoal(await openExistingStore(args.store), args.journal);
    const brief = await briefOf(location.store, reading);
    await print(personReads() ? (await import("../style.ts")).plain(brief) : brief);
  },
});
