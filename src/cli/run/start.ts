import { openStore } from "../../store/open.ts";
import { defineCommand } from "../command.ts";
import { execute } from "./execute.ts";
import { besideManifest, configuredHost, hostFiles } from "./host.ts";
import { requestFlags, requestOf } from "./request.ts";

export default defineCommand({
  description: "Run a manifest; under an ID that exists, continue that run",
  example: "run start examples/runs/chain.agent.yaml --var topic=tides --run-id tides-1",
  args: requestFlags,
  async run(args) {
    const files = hostFiles(args, besideManifest(args.file));
    const adapters = await configuredHost(files);
    const { request, source } = await requestOf(args, adapters);
    const store = await openStore(args.store);
    return execute(args, { store, adapters, source }, (engine) => engine.submit({ ...request, ...files })).finally(() =>
      store.close(),
    );
  },
});
