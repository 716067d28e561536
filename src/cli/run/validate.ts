import { loadConfiguration } from "../../run/config/load.ts";
import { manifestOptions } from "../../run/host.ts";
import { readRunFile } from "../../run/manifest/load.ts";
import { initialVariables } from "../../run/manifest/variables.ts";
import { preflight } from "../../run/plan/preflight.ts";
import { usageError } from "../../support/errors.ts";
import { defineCommand, storeFlag } from "../command.ts";
import { show } from "../output.ts";
import { configFlag, fileFlag } from "./flags.ts";
import { besideManifest, configuredHost, hostFiles } from "./host.ts";

function showValid(file: string, facts: object): Promise<void> {
  return show({ valid: true, ...facts }, async () => {
    const { MARK, plain } = await import("../style.ts");
    return `${MARK.good} ${plain(file)} is valid`;
  });
}

async function validateConfiguration(file: string | undefined): Promise<void> {
  if (file === undefined) throw usageError("missing FILE, or --config to check a configuration alone");
  const { version, providers, models, connections } = await loadConfiguration(file);
  const [providerCount, modelCount, connectionCount] = [providers, models, connections].map(
    (section = {}) => Object.keys(section).length,
  );
  await showValid(file, { version, providerCount, modelCount, connectionCount });
}

export default defineCommand({
  description: "Check a manifest and its configuration without running it; needs no keys",
  example: "run validate examples/runs/chain.agent.yaml",
  args: { file: { ...fileFlag.file, required: false }, ...configFlag, ...storeFlag },
  async run(args) {
    const { file } = args;
    if (file === undefined) return validateConfiguration(args.config);
    const host = await configuredHost(hostFiles(args, besideManifest(file)));
    const { request, document: source } = await readRunFile(file, manifestOptions(host));
    const { manifest, variables } = request;
    if (variables) initialVariables(manifest, variables);
    await preflight(manifest, host, { offline: true, source });
    const { schemaVersion, id, name, steps } = manifest;
    await showValid(file, { schemaVersion, id, name, stepCount: steps.length });
  },
});
