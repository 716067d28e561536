import { dirname, resolve } from "node:path";
import type { Host } from "../../run/adapters.ts";
import { findConfiguration, loadConfiguration } from "../../run/config/load.ts";
import { configuredModels } from "../../run/models/configured.ts";

/** Absolute, so that `resume` finds it from any folder. */
export function configurationFor({ file, config }: { file: string; config?: string }): string | undefined {
  const path = config ?? findConfiguration(dirname(file));
  return path && resolve(path);
}

/** The adapters that a configuration file describes. */
export async function configuredHost(configuration: string | undefined): Promise<Omit<Host, "runs">> {
  return { models: configuredModels(await loadConfiguration(configuration)), env: process.env };
}
