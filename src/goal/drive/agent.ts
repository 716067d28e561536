import { resolve } from "node:path";
import { BASE_ENV_NAMES, findExecutable, pickEnv } from "../../process/lookup.ts";
import { digestValue } from "../../support/digest.ts";
import { LineSplitter } from "../../support/lines.ts";
import { TAIL_BYTES } from "../../task/capture.ts";
import { contextSection } from "../../task/context.ts";
import type { GovernedResult, Governor } from "../../task/governed.ts";
import { maskOf } from "../../task/mask.ts";
import { runTask, type TaskOptions } from "../../task/run.ts";
import type { TaskManifest } from "../../task/schema.ts";
import { prepareTask, requireExecutable, type Task } from "../../task/task.ts";
import type { Transcript } from "./transcript.ts";

const DEFAULT_TURN_TIMEOUT_MS = 30 * 60_000;
const MAX_LINE_LENGTH = 2 ** 20;

export interface TurnRequest {
  workspace: string;
  brief: string;
  /** The `AGENT_RUNTIME_*` variables, which tell the agent where it is. */
  runtimeEnv: Record<string, string>;
  /** Makes the turn an effect of this governed agent. */
  governor?: Governor;
  signal?: AbortSignal;
}

/** Makes a turn ready, or throws if it cannot start, in which case no turn is counted. */
export type Agent = (request: TurnRequest) => Promise<ReadyTurn>;

export type ReadyTurn = (transcript: Transcript, signal: AbortSignal | undefined) => Promise<GovernedResult>;

export interface AgentOptions {
  /** Variables to pass on. Their values are masked in the output that is kept. */
  env?: string[];
  timeoutMs?: number;
}

export function commandAgent(
  command: string[],
  { env = [], timeoutMs = DEFAULT_TURN_TIMEOUT_MS }: AgentOptions = {},
): Agent {
  const name = command[0] ?? "";
  // A path means what it meant to the shell in which it was typed.
  const typed = name.includes("/") ? findExecutable(resolve(name), "/") : undefined;
  return taskAgent(({ workspace, brief }) => ({
    id: "agent",
    command,
    executable: typed ?? findExecutable(name, workspace),
    cwd: workspace,
    env: pickEnv([...BASE_ENV_NAMES, ...env]),
    input: Buffer.from(brief),
    timeoutMs,
    maxOutputBytes: TAIL_BYTES,
    acceptance: { exit_codes: [0] },
  }));
}

/** The brief follows the manifest's own instructions. */
export function manifestAgent(manifest: TaskManifest, { env = [], timeoutMs }: AgentOptions = {}): Agent {
  return taskAgent(({ workspace, brief }) => {
    const task = prepareTask({ ...manifest, env: [...(manifest.env ?? []), ...env] }, workspace);
    return {
      ...task,
      input: Buffer.concat([task.input, contextSection("goal brief", Buffer.from(brief))]),
      timeoutMs: timeoutMs ?? (manifest.timeout ? task.timeoutMs : DEFAULT_TURN_TIMEOUT_MS),
    };
  }, digestValue(manifest));
}

function taskAgent(prepare: (request: TurnRequest) => Task, definition?: string): Agent {
  return async (request) => {
    const { governor, runtimeEnv } = request;
    const prepared = prepare(request);
    requireExecutable(prepared);
    const task = { ...prepared, env: { ...prepared.env, ...runtimeEnv } };
    const run = governor
      ? await (await import("../../task/governed.ts")).admitTask({ ...governor, definition }, task, request.signal)
      : (options: TaskOptions) => runTask(task, options);
    return async (transcript, signal) => {
      const lines = new LineSplitter((line) => transcript.say(line), MAX_LINE_LENGTH);
      const options = { signal, mask: maskOf(prepared.env), onOutput: (chunk: Uint8Array) => lines.write(chunk) };
      const result = await run(options);
      lines.end();
      return result;
    };
  };
}
