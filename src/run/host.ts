import type { Environment } from "../process/lookup.ts";
import type { AgentManifestSource, ConnectionCredentialProvider, Host } from "./adapters.ts";
import type { Configuration } from "./config/schema.ts";
import { configuredModels } from "./models/configured.ts";
import { configuredSandbox } from "./sandbox/configured.ts";
import { configuredTools } from "./tools/configured.ts";

/** What an application brings. Each takes the place of the built-in one. */
export interface Adapters extends Partial<Omit<Host, "governance" | "env">> {
  /** For the configuration's connections that use `oauth`. */
  credentials?: ConnectionCredentialProvider;
  /** Where `manifestRef` and a run manifest's `agent.ref` lead. */
  manifests?: AgentManifestSource;
}

/** What reading a manifest needs to know of the host. */
export function manifestOptions({ manifests, conditions }: Adapters): {
  source?: AgentManifestSource;
  foreignConditions: boolean;
} {
  return { source: manifests, foreignConditions: conditions !== undefined };
}

export type ConfiguredHost = Adapters & Pick<Host, "env">;

/** The adapters that a configuration describes, under those that the application brings. Nothing is started yet. */
export function hostOf(
  config: Configuration,
  { env, folder }: { env: Environment; folder: string },
  own: Adapters = {},
): ConfiguredHost {
  return {
    ...own,
    env,
    models: own.models ?? configuredModels(config, env),
    tools: own.tools ?? configuredTools(config, { env, folder, credentials: own.credentials }),
    sandbox: own.sandbox ?? configuredSandbox(config, { env, folder }),
  };
}
