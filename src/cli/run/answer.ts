import { refuseInsideTask } from "../../process/inside-task.ts";
import { answerApproval } from "../../run/runs.ts";
import { type Command, defineCommand } from "../command.ts";
import { runFlags } from "./flags.ts";
import { showStatus } from "./show.ts";
import { withRuns } from "./store.ts";

function answering(approved: boolean, help: Pick<Command, "description" | "example">): Command {
  return defineCommand({
    ...help,
    args: {
      ...runFlags,
      response: { type: "string", valueHint: "text", description: "Words for later steps to read" },
    },
    run(args) {
      if (approved) refuseInsideTask("run approve");
      const answer = { approved, response: args.response };
      return withRuns(args, async (runs) => showStatus(await answerApproval(runs, args.id, answer), args.store));
    },
  });
}

export const approve = answering(true, {
  description: "Approve the step that a run is paused on; a worker or resume then continues it",
  example: 'run approve release-7 --response "Ship it"',
});

export const reject = answering(false, {
  description: "Reject the step that a run is paused on; a worker or resume then applies its onReject",
  example: 'run reject release-7 --response "Not on a Friday"',
});
