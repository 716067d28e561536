import { BASE_ENV_NAMES, findExecutable, pickEnv } from "../../process/lookup.ts";
import { runProcess } from "../../process/run.ts";

const TIMEOUT_MS = 120_000;

/** What git prints, or undefined if there is no git or it fails. */
export async function git(cwd: string, args: string[], input?: string): Promise<string | undefined> {
  const program = findExecutable("git", cwd);
  if (!program) return undefined;
  const chunks: Uint8Array[] = [];
  const { exitCode } = await runProcess({
    // The repository's configuration is the agent's to write, and this setting names a program to run.
    argv: [program, "-c", "core.fsmonitor=", ...args],
    cwd,
    env: pickEnv([...BASE_ENV_NAMES, "XDG_CONFIG_HOME"]),
    stdin: Buffer.from(input ?? ""),
    output: (chunk) => chunks.push(chunk),
    errors: () => {},
    timeoutMs: TIMEOUT_MS,
  });
  return exitCode === 0 ? Buffer.concat(chunks).toString() : undefined;
}
