import { dirname, resolve } from "node:path";
import { findConfiguration, loadConfiguration } from "../../run/config/load.ts";
import { type Adapters, type ConfiguredHost, hostOf } from "../../run/host.ts";
import type { Settings } from "../../run/store/run-store.ts";
import type { WebhookAllowance } from "../../run/webhook-limits.ts";
import { envNames, origin } from "../values.ts";

type HostFiles = Pick<Settings, "configuration" | "runtimeModule">;

/** Absolute, so that `resume` finds them from any folder. */
export function hostFiles(args: { config?: string; "runtime-module"?: string }, otherwise: HostFiles = {}): HostFiles {
  const { config = otherwise.configuration, "runtime-module": module = otherwise.runtimeModule } = args;
  return { configuration: config && resolve(config), runtimeModule: module && resolve(module) };
}

export function besideManifest(file: string): HostFiles {
  return { configuration: findConfiguration(dirname(file)) };
}

export function webhookAllowance(args: { "allow-webhook": string[]; env: string[] }): WebhookAllowance {
  return { allowWebhook: args["allow-webhook"].map((text) => origin("allow-webhook", text)), env: envNames(args.env) };
}

export async function moduleAdapters({ runtimeModule }: HostFiles): Promise<Adapters> {
  if (!runtimeModule) return {};
  // A second copy of the library would have error classes of its own, which this one would not know.
  Bun.plugin({
    name: "agent-runtime",
    setup: (build) =>
      void build.module("agent-runtime", async () => ({ loader: "object", exports: await import("../../index.ts") })),
  });
  return (await import("../../run/runtime-module.ts")).loadRuntimeModule(runtimeModule);
}

/** The adapters that a configuration file describes and a runtime module supplies. */
export async function configuredHost(files: HostFiles): Promise<ConfiguredHost> {
  const { configuration } = files;
  const surroundings = { env: process.env, folder: configuration ? dirname(configuration) : process.cwd() };
  return hostOf(await loadConfiguration(configuration), surroundings, await moduleAdapters(files));
}
