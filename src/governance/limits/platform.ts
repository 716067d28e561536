// The limits that whoever runs this machine puts on every agent.
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Environment } from "../../process/lookup.ts";
import type { Rule } from "../schema.ts";
import type { Assessor } from "./semantic.ts";

export interface Platform {
  rules: Rule[];
  assessors: ReadonlyMap<string, Assessor>;
}

export async function loadPlatform(env: Environment): Promise<Platform> {
  const configHome = env.XDG_CONFIG_HOME?.startsWith("/") ? env.XDG_CONFIG_HOME : env.HOME && `${env.HOME}/.config`;
  const path = configHome && join(configHome, "agent-runtime/limits.yaml");
  if (!path || !existsSync(dirname(path))) return { rules: [], assessors: new Map() };
  return (await import("./platform-file.ts")).readPlatformFile(path, env);
}
