import type { SandboxCreateParams } from "modal";
import type { Environment } from "../../process/lookup.ts";
import type { Configuration } from "../config/schema.ts";
import type { AgentManifest } from "../manifest/schema.ts";
import type { RemoteComputeLauncher } from "./launcher.ts";
import { type ModalOptions, startOnModal } from "./modal.ts";
import { domainOf, domainsOf } from "./network.ts";
import { keyringFrom } from "./seal.ts";

const MAX_LIFETIME_MS = 24 * 3_600_000;

export type Network =
  | { mode: "block" }
  /** Everything goes through this HTTPS proxy, which decides. */
  | { mode: "proxy-only"; proxy: string }
  /** Only the hosts of the run's models, connections and webhooks, by a copy of the workers' configuration. */
  | { mode: "direct-domains"; configuration: Configuration };

export interface ModalLauncherOptions
  extends ModalOptions,
    Pick<SandboxCreateParams, "cpu" | "memoryMiB" | "timeoutMs"> {
  /** A registry image with `agent-runtime` on its PATH. */
  image: string;
  /** Modal secrets that hold the invocation keys and the models' keys. */
  secrets: string[];
  /** More flags of `run worker --stdio`, such as `--config`. */
  flags?: string[];
  /** By default `block`. */
  network?: Network;
  /** Where the invocation keys, and addresses that the configuration refers to, are read. None of it is sent. */
  env?: Environment;
}

function accessFor(network: Network, manifest: AgentManifest, env: Environment): Omit<SandboxCreateParams, "secrets"> {
  if (network.mode === "proxy-only") {
    const { proxy } = network;
    return { outboundDomainAllowlist: [domainOf(proxy)], env: { HTTPS_PROXY: proxy, HTTP_PROXY: proxy } };
  }
  const domains = network.mode === "block" ? [] : domainsOf(manifest, network.configuration, env);
  return domains.length > 0 ? { outboundDomainAllowlist: domains } : { blockNetwork: true };
}

/** Executes each attempt in a Modal sandbox. */
export function modalLauncher(options: ModalLauncherOptions): RemoteComputeLauncher {
  const { image, secrets, flags = [], network = { mode: "block" }, env = process.env } = options;
  const { cpu, memoryMiB, timeoutMs = MAX_LIFETIME_MS } = options;
  return {
    audience: "modal",
    keyring: keyringFrom(env),
    async launch({ executionId, manifest, arguments: words }) {
      return startOnModal(options, {
        ...{ image, secrets, cpu, memoryMiB, timeoutMs, ...accessFor(network, manifest, env) },
        argv: ["agent-runtime", ...words, ...flags],
        name: executionId,
      });
    },
  };
}
