// The limits that whoever runs this machine puts on every agent.
import type { Environment } from "../../process/lookup.ts";
import type { Rule } from "../schema.ts";
import type { Assessor } from "./semantic.ts";

export interface Platform {
  rules: Rule[];
  assessors: ReadonlyMap<string, Assessor>;
}

export const NO_PLATFORM: Platform = { rules: [], assessors: new Map() };

/** What Bun gives as the time of something that is not there. Asking this way spares loading `node:fs`. */
const NEVER = 2 ** 52 - 1;

/** Where this machine's owner keeps limits and prices. */
export function settingsFolder(env: Environment): string | undefined {
  const configHome = env.XDG_CONFIG_HOME?.startsWith("/") ? env.XDG_CONFIG_HOME : env.HOME && `${env.HOME}/.config`;
  return configHome && `${configHome}/agent-runtime`;
}

export async function loadPlatform(env: Environment): Promise<Platform> {
  const folder = settingsFolder(env);
  if (!folder || Bun.file(folder).lastModified === NEVER) return NO_PLATFORM;
  return (await import("./platform-file.ts")).readPlatformFile(`${folder}/limits.yaml`, env);
}
