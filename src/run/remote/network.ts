// The hosts that a run needs to reach, for compute whose network is otherwise closed.
import type { Environment } from "../../process/lookup.ts";
import { RuntimeError } from "../../support/errors.ts";
import { readAddress } from "../config/references.ts";
import type { Configuration } from "../config/schema.ts";
import type { AgentManifest, Step } from "../manifest/schema.ts";
import { DRIVERS } from "../models/drivers.ts";
import { profileOf, providerOf } from "../models/resolve.ts";
import { planRun } from "../plan/plan.ts";

/** An allowlist of domains covers only HTTPS on its usual port. */
export function domainOf(address: string): string {
  const { protocol, port, hostname, origin } = new URL(address);
  if (protocol === "https:" && !port && !hostname.includes("*")) return hostname;
  throw new RuntimeError(
    "invalid_config",
    `remote compute reaches only named hosts by HTTPS on port 443, not ${origin}`,
  );
}

function webhooksIn(steps: Step[]): string[] {
  return steps.flatMap((step) =>
    step.type === "loop" ? webhooksIn(step.steps) : step.type === "webhook" ? step.url : [],
  );
}

export function domainsOf(manifest: AgentManifest, config: Configuration, env: Environment): string[] {
  const { models, agents } = planRun(manifest);
  const manifests = agents.map((agent) => agent.manifest);
  const providers = [...models].map((model) => providerOf(config, profileOf(config, model).provider));
  const connections = manifests.flatMap(({ connections = [] }) =>
    connections.map(({ ref }) => config.connections?.[ref]),
  );
  const addresses = [
    ...providers.map(({ baseURL, driver }) => baseURL ?? DRIVERS[driver].defaultURL),
    ...connections.map((connection) => connection?.url),
    ...manifests.flatMap(({ steps }) => webhooksIn(steps)),
  ];
  const known = addresses.filter((address) => address !== undefined);
  return [
    ...new Set(known.map((address) => domainOf(readAddress(address, env, "an address that the run needs")))),
  ].sort();
}
