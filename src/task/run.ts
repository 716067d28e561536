import { type ProcessOptions, type ProcessOutcome, runProcess, type Sink } from "../process/run.ts";
import { codeOf, messageOf } from "../support/errors.ts";
import { brokenRules } from "./acceptance.ts";
import { Capture } from "./capture.ts";
import type { Mask } from "./mask.ts";
import { observeTask } from "./observed.ts";
import { missingExecutable, type Task } from "./task.ts";

/** Fields are in the order in which they are printed. `output` is valid UTF-8, kept as bytes because it may be huge. */
export interface TaskResult<Output = Buffer> {
  agent_id: string;
  exit_code: number;
  duration_ms: number;
  output: Output;
  truncated: boolean;
  executable_path: string;
  timed_out: boolean;
  cancelled: boolean;
  accepted: boolean;
  /** The end of the whole output, when `truncated`. */
  output_tail?: string;
  /** Why it was not `accepted`. */
  rejection?: string;
}

export interface TaskOptions {
  signal?: AbortSignal;
  /** Sees all of the output as it comes, after masking. */
  onOutput?: Sink;
  /** Takes standard error, unmasked, which then is no part of the output. */
  errors?: Sink;
  mask?: Mask;
  deathMarker?: ProcessOptions["deathMarker"];
}

const NOT_STARTED: ProcessOutcome = { ending: "exited", exitCode: -1, durationMs: 0 };

/** Whatever the command does, the answer is a result: this does not throw. */
export function runTask(task: Task, options: TaskOptions = {}): Promise<TaskResult> {
  return observeTask(task.id, () => execute(task, options));
}

async function execute(task: Task, { onOutput, mask, ...options }: TaskOptions): Promise<TaskResult> {
  const { executable, cwd, env, timeoutMs } = task;
  const capture = new Capture(task.maxOutputBytes);
  const keep: Sink = (chunk) => {
    capture.write(chunk);
    return onOutput?.(chunk);
  };
  const output: Sink = mask ? (chunk) => keep(mask.push(chunk)) : keep;

  let outcome = NOT_STARTED;
  let failure = executable ? undefined : missingExecutable(task);
  try {
    const argv = [executable ?? "", ...task.command.slice(1)];
    if (executable) outcome = await runProcess({ argv, cwd, env, stdin: task.input, output, timeoutMs, ...options });
  } catch (error) {
    const reason =
      codeOf(error) === "ENOEXEC" ? "it is neither a program nor a script that starts with #!" : messageOf(error);
    failure = `cannot run ${executable}: ${reason}`;
  }
  if (mask) keep(mask.flush());

  const kept = capture.finish();
  const rejection = failure ?? brokenRules(task, outcome, kept).join("; ");
  return {
    agent_id: task.id,
    exit_code: outcome.exitCode,
    duration_ms: outcome.durationMs,
    output: kept.output,
    truncated: kept.truncated,
    executable_path: executable ?? "",
    timed_out: outcome.ending === "timed_out",
    cancelled: outcome.ending === "cancelled",
    accepted: !rejection,
    ...(kept.truncated && { output_tail: kept.tail }),
    ...(rejection && { rejection }),
  };
}
