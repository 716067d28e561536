import { manifestOptions } from "../../run/host.ts";
import { readRunFile } from "../../run/manifest/load.ts";
import { initialVariables } from "../../run/manifest/variables.ts";
import { countSteps } from "../../run/plan/plan.ts";
import { preflight } from "../../run/plan/preflight.ts";
import { defineCommand, storeFlag } from "../command.ts";
import { show } from "../output.ts";
import { configFlag, fileFlag } from "./flags.ts";
import { besideManifest, configuredHost, hostFiles } from "./host.ts";

export default defineCommand({
  description: "Check a manifest and its configuration without running it; needs no keys",
  example: "run validate examples/runs/chain.agent.yaml",
  args: { ...fileFlag, ...configFlag, ...storeFlag },
  async run(args) {
    const host = await configuredHost(hostFiles(args, besideManifest(args.file)));
    const { request, document: source } = await readRunFile(args.file, manifestOptions(host));
    const { manifest, variables } = request;
    if (variables) initialVariables(manifest, variables);
    await preflight(manifest, host, { offline: true, source });
    const { schemaVersion, id, name, steps } = manifest;
    await show({ valid: true, schemaVersion, id, name, stepCount: steps.length }, async () => {
      const { MARK, dim, plain } = await import("../style.ts");
      return `${MARK.good} ${plain(args.file)} is valid  ${dim(`steps: ${countSteps(steps)}`)}`;
    });
  },
});
