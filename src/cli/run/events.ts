import { parseCursor } from "../../run/events.ts";
import { runEvents } from "../../run/runs.ts";
import { defineCommand } from "../command.ts";
import { runFlags } from "./flags.ts";
import { LineWriter } from "./lines.ts";
import { withRuns } from "./store.ts";

export default defineCommand({
  description: "Print a run's events, one line of JSON each",
  example: "run events tides-1 --follow --after 1:4",
  args: {
    ...runFlags,
    follow: { type: "boolean", description: "Go on until the run stops" },
    after: { type: "string", default: "0:0", valueHint: "attempt:sequence", description: "Start after this event" },
  },
  run(args) {
    const after = parseCursor(args.after, "--after");
    return withRuns(args, async (runs) => {
      const lines = new LineWriter();
      for await (const event of runEvents(runs, args.id, { after, follow: args.follow })) await lines.write(event);
      await lines.flush();
    });
  },
});
