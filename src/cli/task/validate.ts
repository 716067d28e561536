import { readTaskManifest } from "../../task/manifest.ts";
import { prepareTask, requireExecutable } from "../../task/task.ts";
import { defineCommand } from "../command.ts";
import { print } from "../output.ts";
import { taskFlags } from "./flags.ts";

export default defineCommand({
  description: "Check a Task's manifest, files and executable without running it",
  example: "task validate --manifest examples/basic/agent.json --workspace examples/basic",
  args: taskFlags,
  async run(args) {
    const task = prepareTask(await readTaskManifest(args.manifest), args.workspace);
    requireExecutable(task);
    await print(`Task manifest "${task.id}" is valid\n`);
  },
});
