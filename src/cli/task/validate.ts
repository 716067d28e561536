import { readTaskManifest } from "../../task/manifest.ts";
import { observeRefusal, observeValidation, UNKNOWN_TASK } from "../../task/observed.ts";
import { prepareTask, requireExecutable } from "../../task/task.ts";
import { defineCommand } from "../command.ts";
import { print } from "../output.ts";
import { taskFlags } from "./flags.ts";

export default defineCommand({
  description: "Check a Task's manifest, files and executable without running it",
  example: "task validate --manifest examples/basic/agent.json --workspace examples/basic",
  args: taskFlags,
  async run(args) {
    const manifest = await observeRefusal(UNKNOWN_TASK, () => readTaskManifest(args.manifest));
    await observeRefusal(manifest.id, () => requireExecutable(prepareTask(manifest, args.workspace)));
    await observeValidation(manifest.id);
    await print(`Task manifest "${manifest.id}" is valid\n`);
  },
});
