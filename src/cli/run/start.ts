import { resolve } from "node:path";
import { readOverrides, readRunFile } from "../../run/manifest/load.ts";
import type { Override } from "../../run/manifest/schema.ts";
import { overrideFromText } from "../../run/manifest/variables.ts";
import { openStore } from "../../store/open.ts";
import { defineCommand } from "../command.ts";
import { governedFlags, missionFlag } from "../governance/flags.ts";
import { pair } from "../values.ts";
import { execute } from "./execute.ts";
import { executionFlags, fileFlag, settingsOf } from "./flags.ts";
import { configurationFor, configuredHost } from "./host.ts";

function overriding(base: Override[], overrides: Override[]): Override[] {
  const keys = new Set(overrides.map(({ key }) => key.trim()));
  return [...base.filter(({ key }) => !keys.has(key.trim())), ...overrides];
}

export default defineCommand({
  description: "Run a manifest; under an ID that exists, continue that run",
  example: "run start examples/runs/chain.agent.yaml --var topic=tides --run-id tides-1",
  args: {
    ...fileFlag,
    var: {
      type: "string",
      multiple: true,
      valueHint: "key=value",
      description: "Set a variable, as its declared type",
    },
    variables: { type: "string", valueHint: "file", description: "Set variables from a JSON or YAML file" },
    "run-id": { type: "string", valueHint: "id", description: "Name the run, so that this command can be repeated" },
    ...governedFlags,
    ...missionFlag,
    ...executionFlags,
  },
  async run(args) {
    const settings = settingsOf(args);
    const pairs = args.var.map((text) => pair("var", "KEY=VALUE", text));
    const { request, document: source } = await readRunFile(args.file);
    const fromFile = args.variables === undefined ? [] : await readOverrides(args.variables);
    const typed = pairs.map(([key, text]) => overrideFromText(request.manifest, key, text));
    const variables = [fromFile, typed].reduce(overriding, request.variables ?? []);
    const configuration = configurationFor(args);
    const adapters = await configuredHost(configuration);
    const runId = args["run-id"] ?? request.runId;
    const { agent, tenant, journal } = args;
    const governed = agent === undefined ? {} : { agent, tenant, journal: resolve(journal) };

    const store = await openStore(args.store);
    return execute(args, { store, adapters, source }, (engine) =>
      engine.submit({ ...request, ...settings, ...governed, configuration, variables, runId }),
    ).finally(() => store.close());
  },
});
